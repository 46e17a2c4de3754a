"""What an importer says about the files. The page and the API check it with this serializer."""

from typing import Any

from rest_framework import serializers

from leaderboard.catalogue import find_version
from leaderboard.cited import Citation
from leaderboard.models import User
from leaderboard.names import Tags
from submissions.imports import Import, Imported, import_upload


def _optional(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class ImportSerializer(serializers.Serializer[Any]):
    benchmark = serializers.CharField()
    file = serializers.FileField(
        help_text="A results file, or a zip or tar.gz of a folder.",
        error_messages=dict.fromkeys(["required", "invalid"], "Attach the results."),
    )
    model = _optional("Needed where the files do not name it.")
    harness = _optional("Needed where the files do not name it.")
    harness_version = _optional('By default that in the files, or "unknown".')
    citation = _optional("The source of published figures. For maintainers.")
    citation_url = _optional("The address of that source.")
    publish = serializers.BooleanField(default=False)
    missing = serializers.ChoiceField(
        ["refuse", "zero"],
        required=False,
        allow_blank=True,
        help_text="`zero` counts missing tasks as zero. By default they are refused.",
    )

    def import_for(self, owner: User) -> Imported:
        given = self.validated_data
        request = Import(
            owner=owner,
            version=find_version(given["benchmark"]),
            tags=Tags(given["model"], given["harness"], given["harness_version"]),
            citation=Citation(given["citation"], given["citation_url"]),
            publish=given["publish"],
            missing_as_zero=given.get("missing") == "zero",
        )
        return import_upload(request, given["file"])
