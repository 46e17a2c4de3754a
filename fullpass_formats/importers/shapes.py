"""What every format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.problems import Problem
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.run_settings import RunSettings


@dataclass(frozen=True)
class Claim:
    """Who the files say made a run. Empty where they do not say."""

    # More than one is ambiguous, and the importer must choose.
    models: tuple[str, ...] = ()
    harness: str = ""
    harness_version: str = ""
    settings: RunSettings = field(default=RunSettings())


@dataclass(frozen=True)
class TaskReport:
    task: str
    # Where it was read, for messages.
    place: str = field(compare=False)
    full_pass: bool = False
    # Empty where only the outcome is known.
    verdicts: tuple[Verdict, ...] = ()
    outcome: Outcome = Outcome.GRADED
    message: str = ""
    effort: Effort | None = None

    @classmethod
    def of(cls, task: str, place: str, verdicts: Sequence[Verdict]) -> "TaskReport":
        return cls(task, place, all(v == Verdict.PASS for v in verdicts), tuple(verdicts))


def declared(figures: dict[str, float | None]) -> Effort | None:
    known = {name: figure for name, figure in figures.items() if figure is not None}
    return Effort.model_validate({"source": "declared", **known}) if known else None


@dataclass(frozen=True)
class ReportedRun:
    claim: Claim
    tasks: list[TaskReport]
    # Tells it from the other runs of an import, in messages.
    label: str = field(default="", compare=False)
    # What the format says of tasks that it leaves out. None if it says nothing: they are missing.
    unlisted: Outcome | None = None


@dataclass(frozen=True)
class Aggregate:
    """Published percentages on one task set."""

    claim: Claim
    place: str = field(compare=False)
    track: str
    tasks: int | None
    full_pass: float
    strict: float | None
    graded: float | None
    effort: dict[str, float]


@dataclass(frozen=True)
class Results:
    """Runs with every task in the benchmark's order, or else aggregates."""

    format: str
    runs: list[ReportedRun]
    aggregates: list[Aggregate]
    warnings: list[Problem]
