"""What a submitter says about a run. The page and the API check it with this one serializer."""

from typing import Any

from rest_framework import serializers

from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES, RunSettings
from leaderboard import access
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import User
from leaderboard.models.agents import NAME_LENGTH
from leaderboard.names.aliases import Tags
from submissions.uploads.intake import Opening, Submission

MOST_IN_BATCH = 500
_ATTACH = "Attach the run: a zip, a tar.gz, or a predictions file (.json or .jsonl)."


def _required_name(remedy: str) -> serializers.CharField:
    return serializers.CharField(
        max_length=NAME_LENGTH, error_messages=dict.fromkeys(["required", "blank"], remedy)
    )


class RunOptionsSerializer(serializers.Serializer[Any]):
    # Asked alike of uploads and imports. A docstring would show in the schema of each.
    effort = serializers.CharField(max_length=EFFORT_LENGTH, required=False, allow_blank=True)
    mode = serializers.ChoiceField(list(MODES.items()), required=False, allow_blank=True)
    team = serializers.CharField(
        max_length=150,
        required=False,
        allow_blank=True,
        help_text="A team of yours, which then owns the run. A team's token needs none.",
    )
    publish = serializers.BooleanField(default=False)
    missing = serializers.ChoiceField(
        ["refuse", "zero"],
        required=False,
        allow_blank=True,
        help_text="`zero` counts missing tasks as zero. By default they are refused.",
    )

    def run_settings(self) -> RunSettings:
        return RunSettings.typed(self.validated_data.get("effort"), self.validated_data.get("mode"))


class SubmissionSerializer(RunOptionsSerializer):
    benchmark = _required_name("Choose a benchmark.")
    model = _required_name("Name the model that made this run.")
    harness = _required_name("Name the harness: a score means little without it.")
    harness_version = _required_name('Give the harness\'s version, or "unknown".')
    version = serializers.CharField(
        required=False, help_text="The benchmark's version. Refused unless it is the current one."
    )

    def submission(self, person: User) -> Submission:
        given = self.validated_data
        version = find_version(given["benchmark"])
        if given.get("version", version.label) != version.label:
            message = (
                f'The benchmark is now at version "{version.label}". Get its tasks again, and '
                "check the run against them."
            )
            raise InvalidInput.because("version_changed", message, "version")
        return Submission(
            owner=access.owner_named(person, given.get("team", "")),
            sent_by=person,
            version=version,
            tags=Tags(given["model"], given["harness"], given["harness_version"]),
            settings=self.run_settings().stated(),
            publish=given["publish"],
            missing_as_zero=given.get("missing") == "zero",
        )


class ArchiveSubmissionSerializer(SubmissionSerializer):
    archive = serializers.FileField(
        help_text="A zip or tar.gz with a folder or patch for each task, or a predictions file.",
        error_messages=dict.fromkeys(["required", "invalid"], _ATTACH),
    )


class OpenUploadSerializer(SubmissionSerializer):
    size = serializers.IntegerField(
        min_value=1,
        help_text="Of the archive, in bytes.",
        error_messages={"min_value": f"The file is empty. {_ATTACH}"},
    )
    sha256 = serializers.RegexField(
        r"^[0-9a-fA-F]{64}$",
        default="",
        allow_blank=True,
        help_text="Of the archive, if known. Other bytes are then rejected.",
        error_messages={"invalid": "Give the archive's SHA-256 as 64 hexadecimal digits."},
    )
    key = serializers.CharField(
        max_length=400,
        default="",
        allow_blank=True,
        help_text="Without `sha256`: any text that tells this archive from your others.",
    )
    file_name = serializers.CharField(
        max_length=255,
        default="",
        allow_blank=True,
        help_text="Shown to you while the upload is unfinished.",
    )

    def opening(self, person: User) -> Opening:
        given = self.validated_data
        archive = given["size"], given["sha256"], given["key"], given["file_name"]
        return Opening(self.submission(person), *archive)


class UploadBatchSerializer(serializers.Serializer[Any]):
    uploads = serializers.ListField(
        child=OpenUploadSerializer(),
        min_length=1,
        max_length=MOST_IN_BATCH,
        help_text="For one benchmark, and for you or one team.",
    )

    def openings(self, person: User) -> list[Opening]:
        forms = [OpenUploadSerializer(data=each) for each in self.validated_data["uploads"]]
        return [form.opening(person) for form in forms if form.is_valid(raise_exception=True)]
