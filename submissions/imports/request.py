"""What a person asks of an import, and what comes of it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from rest_framework import serializers

from fullpass_formats.importers.importer import Choices
from fullpass_formats.importers.tables.columns import CHOOSABLE, choices_in
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard import access
from leaderboard.models import BenchmarkVersion, Run, User
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation
from submissions.uploads.serializers import RunOptionsSerializer


class Earlier(StrEnum):
    """What to do where the importer's earlier runs are in the same row, or wait to join it."""

    # Average them, and say so.
    WARN = ""
    # Store nothing, and refuse with a question.
    ASK = "ask"
    # These results are a correction: withdraw the earlier runs.
    REPLACE = "replace"
    # These results are a repeat, even if they equal an earlier run's.
    REPEAT = "repeat"


@dataclass(frozen=True)
class Import:
    """All that an importer says about the files."""

    # None for the operator, on the command line.
    owner: User | None
    version: BenchmarkVersion
    # A field is empty where it is left to the files.
    tags: Tags = field(default=Tags("", "", ""))
    settings: RunSettings = field(default=RunSettings())
    citation: Citation = field(default=Citation(""))
    publish: bool = False
    missing_as_zero: bool = False
    choices: Choices = field(default_factory=Choices)
    earlier: Earlier = Earlier.WARN
    # The member who sends it, where the owner is a team.
    sent_by: User | None = None

    @property
    def sender(self) -> User | None:
        return self.sent_by or self.owner

    @property
    def is_trusted(self) -> bool:
        return self.sender is None or self.sender.is_maintainer


@dataclass(frozen=True)
class Imported:
    format: str
    runs: list[Run]
    # How many of the runs are new. The others were imported before.
    created: int
    warnings: list[Problem]

    @property
    def known(self) -> int:
        return len(self.runs) - self.created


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
    column = serializers.ListField(
        child=serializers.CharField(max_length=250),
        required=False,
        max_length=len(CHOOSABLE),
        help_text="Each such as `task=case`: one of our columns, and the header to read it from.",
    )
    tasks = serializers.CharField(
        required=False,
        allow_blank=True,
        help_text="For maintainers: makes the benchmark if it is new, with a task id on each line.",
    )
    full_reward = serializers.FloatField(
        required=False,
        allow_null=True,
        min_value=0.000001,
        max_value=10**9,
        help_text="The reward of a complete task, where rewards are points.",
    )
    earlier = serializers.ChoiceField(
        [choice.value for choice in Earlier if choice],
        required=False,
        allow_blank=True,
        help_text=(
            "About your earlier runs under the same tags: `replace` withdraws them, `repeat` adds "
            "to them even equal results, and `ask` refuses if there are any. By default they are "
            "averaged, with a warning."
        ),
    )

    def validate_full_reward(self, reward: float | None) -> float | None:
        if reward != reward:
            raise serializers.ValidationError("Give a number.")
        return reward

    @property
    def options(self) -> dict[str, Any]:
        """All but the file and the task list, as JSON can hold it."""
        given = self.validated_data.items()
        return {name: value for name, value in given if name not in ("file", "tasks")}


def import_from(options: dict[str, Any], person: User | None, version: BenchmarkVersion) -> Import:
    """`options` are an ImportSerializer's, or the command's flags, which have the same names."""
    owner = access.owner_named(person, options.get("team") or "") if person else None
    return Import(
        owner=owner,
        sent_by=person if owner != person else None,
        version=version,
        tags=Tags(options["model"], options["harness"], options["harness_version"]),
        settings=RunSettings.typed(options.get("effort"), options.get("mode")),
        citation=Citation(options["citation"].strip(), options["citation_url"]),
        publish=options["publish"],
        missing_as_zero=options.get("missing") == "zero",
        choices=choices_in(options),
        earlier=Earlier(options.get("earlier") or ""),
    )
