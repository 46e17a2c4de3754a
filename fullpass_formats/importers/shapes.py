"""What every format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.problems import Problem
from fullpass_formats.runs.effort import MAX_FIGURE, Effort
from fullpass_formats.runs.run_settings import RunSettings, settings_text


@dataclass(frozen=True)
class StatedTags:
    """Who the files say made a run, and how. Empty where they do not say."""

    # More than one is ambiguous, and the importer must choose.
    models: tuple[str, ...] = ()
    harness: str = ""
    harness_version: str = ""
    settings: RunSettings = field(default=RunSettings())
    # Further settings that make a row of their own, such as a time limit, sorted by name.
    conditions: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        settings = settings_text(self.settings.stated() | dict(self.conditions))
        return ", ".join(filter(None, (*self.models, self.harness, self.harness_version, settings)))


class Spending(NamedTuple):
    """An Effort's figures, in a seventh of its memory."""

    turns: float | None = None
    fresh_input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    output: float | None = None
    cost_usd: float | None = None
    seconds: float | None = None

    @property
    def figures(self) -> dict[str, float]:
        """Those that are known, as an Effort gives them."""
        return {
            name: float(figure) if name in ("cost_usd", "seconds") else int(figure)
            for name, figure in zip(self._fields, self, strict=True)
            if figure is not None and 0 <= figure <= MAX_FIGURE
        }

    @property
    def effort(self) -> Effort | None:
        known = self.figures
        return Effort.model_validate({"source": "declared", **known}) if known else None


@dataclass(frozen=True, slots=True)
class TaskReport:
    task: str
    # Where it was read, for messages.
    place: str = field(compare=False)
    full_pass: bool = False
    # Empty where only the outcome is known.
    verdicts: tuple[Verdict, ...] = ()
    outcome: Outcome = Outcome.GRADED
    message: str = ""
    spent: Spending = field(default=Spending())
    # The day on which the agent ran, where the files say.
    day: str | None = None
    # Between 0 and 1, beside one failed verdict. It is the task's coverage.
    partial_reward: float | None = None

    @classmethod
    def of(cls, task: str, place: str, verdicts: Sequence[Verdict]) -> "TaskReport":
        return cls(task, place, all(v == Verdict.PASS for v in verdicts), tuple(verdicts))

    @classmethod
    def errored(cls, task: str, place: str, message: str) -> "TaskReport":
        return cls(task, place, outcome=Outcome.ERRORED, message=message)

    def having_spent(self, spent: Spending) -> "TaskReport":
        """`dataclasses.replace` is too slow for a table of 100,000 rows."""
        result = self.full_pass, self.verdicts, self.outcome, self.message
        return TaskReport(self.task, self.place, *result, spent, self.day, self.partial_reward)

    @property
    def effort(self) -> Effort | None:
        effort = self.spent.effort
        return effort.model_copy(update={"day": self.day}) if effort and self.day else effort


def day_of(moment: datetime | None) -> str | None:
    return moment.date().isoformat() if moment else None


@dataclass(frozen=True)
class ReportedRun:
    claim: StatedTags
    tasks: list[TaskReport]
    # Tells it from the other runs of an import, in messages.
    label: str = field(default="", compare=False)
    # What the format says of tasks that it leaves out. None if it says nothing: they are missing.
    unlisted: Outcome | None = None
    # The ids or times that the files give this run. They tell a repeat from a copy.
    origin: str = ""
    # A digest of its other options. Runs that differ in it are averaged with a warning.
    setup: str = ""
    # The files' evidence that the run had not ended, as a sentence.
    unfinished: str = ""
    # The warnings that are about this run alone.
    warnings: tuple[Problem, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Aggregate:
    """Published percentages on one task set."""

    claim: StatedTags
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
    # Of a table: its headers, and the one that was read for each of our columns.
    headers: tuple[str, ...] = field(default=(), compare=False)
    columns: dict[str, str] = field(default_factory=dict, compare=False)
