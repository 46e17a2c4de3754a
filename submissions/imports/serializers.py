"""What an importer says about the files. The page and the API check it with this serializer."""

from rest_framework import serializers

from leaderboard.benchmarks.loading import find_version
from leaderboard.models import User
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation
from submissions.imports.storing import Import, Imported, import_upload
from submissions.uploads.serializers import RunOptionsSerializer


def _optional(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class ImportSerializer(RunOptionsSerializer):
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

    def import_for(self, owner: User) -> Imported:
        given = self.validated_data
        request = Import(
            owner=owner,
            version=find_version(given["benchmark"]),
            tags=Tags(given["model"], given["harness"], given["harness_version"]),
            settings=self.run_settings(),
            citation=Citation(given["citation"], given["citation_url"]),
            publish=given["publish"],
            missing_as_zero=given.get("missing") == "zero",
        )
        return import_upload(request, given["file"])
