"""What a person asks of an import, and what comes of it."""

from dataclasses import dataclass, field
from enum import StrEnum

from fullpass_formats.importers.importer import Choices
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.models import BenchmarkVersion, Run, User
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation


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

    @property
    def is_trusted(self) -> bool:
        return self.owner is None or self.owner.is_maintainer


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
