"""Follow-up turns: what the agent was told between them, and what they came to.

A turn here is one message and the agent's work on it. `Effort.turns` counts calls to the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self, TypeVar

from pydantic import BaseModel

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import Tally, percent
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.submitted_apps import SubmittedApp

MOST_FOLLOW_UPS = 10
_NUMBERS = "no one two three four five six seven eight nine ten"

T = TypeVar("T")


class Feedback(StrEnum):
    """What a follow-up message says."""

    FAILURES = "failures"
    COUNT = "count"
    SCRIPTED = "scripted"
    UNSTATED = "unstated"

    @classmethod
    def of(cls, *, is_scripted: bool, criteria_public: bool) -> "Feedback":
        """A benchmark has one kind, so that its runs can be compared."""
        return cls.SCRIPTED if is_scripted else cls.FAILURES if criteria_public else cls.COUNT

    @property
    def in_words(self) -> str:
        return {
            Feedback.FAILURES: "Each follow-up named what had failed.",
            Feedback.COUNT: "Each follow-up said only how many criteria were unmet.",
            Feedback.SCRIPTED: "Each follow-up was a request that the benchmark scripts.",
            Feedback.UNSTATED: "The run does not say what its follow-ups told the agent.",
        }[self]


@dataclass(frozen=True)
class Turn:
    """One task's whole state after a turn, with the log and the effort of that turn alone."""

    # From 1.
    number: int
    app: SubmittedApp
    log: Path | None
    effort: Effort | None
    grade: TaskGrade | None = None
    # The folder of the grade's observations.
    evidence: Path | None = None
    # Whether it was verified where its agent ran, as the task needs a process left running.
    in_place: bool = False


class TurnScore(NamedTuple):
    tally: Tally
    # In US dollars, where it is known.
    cost: float | None = None
    is_estimate: bool = False
    broke: bool = False


def broke(before: TaskGrade, after: TaskGrade) -> bool:
    """Whether something that had passed no longer does. Work past a cap was never tried."""
    if after.outcome == Outcome.OVER_CAP or after.tally.full_pass:
        return False
    is_lower = after.tally.strict < (before.partial_reward or 0)
    return is_lower or not _passes(before) <= _passes(after)


def _passes(grade: TaskGrade) -> set[str | int]:
    """A verifier's tests are known by their names, and other criteria by their places."""
    return {c.text or at for at, c in enumerate(grade.criteria) if c.verdict == Verdict.PASS}


def after_turn(number: int, turns: Sequence[T]) -> T:
    """A task that had fewer turns stays as its last one left it."""
    return turns[min(number, len(turns)) - 1]


class TurnFigures(BaseModel):
    """Percentages after one turn."""

    full_pass: float
    strict: float
    graded: float
    # What the follow-ups so far add to the mean cost of a task, in US dollars. None if not known.
    added_cost: float | None


class Curve(BaseModel):
    """The figures after each turn, of runs that agree in their follow-ups and feedback."""

    follow_ups: int
    feedback: Feedback
    runs: int = 1
    turns: list[TurnFigures]
    # How many follow-ups were given, and how many of those broke something that had passed.
    given: int
    broke: int
    # Whether some of the cost is worked out from tokens, at list prices.
    cost_is_estimate: bool = False

    @classmethod
    def of(cls, follow_ups: int, feedback: Feedback, tasks: Sequence[Sequence[TurnScore]]) -> Self:
        """Each task has its turns up to the one that completed it."""
        turns = []
        for number in range(1, follow_ups + 2):
            total = _total([turn.cost for task in tasks for turn in task[1:number]])
            tallies = [after_turn(number, task).tally for task in tasks]
            figures = TurnFigures(
                full_pass=percent([tally.full_pass for tally in tallies]),
                strict=percent([tally.strict for tally in tallies]),
                graded=percent([tally.graded for tally in tallies]),
                added_cost=None if total is None else total / len(tasks),
            )
            turns.append(figures)
        later = [turn for task in tasks for turn in task[1:]]
        return cls(
            follow_ups=follow_ups,
            feedback=feedback,
            turns=turns,
            given=len(later),
            broke=sum(turn.broke for turn in later),
            cost_is_estimate=any(turn.is_estimate for turn in later),
        )

    @classmethod
    def pooled(cls, curves: Sequence[Self]) -> list[Self]:
        """Of single runs on the same tasks: a mean for each kind, with the most runs first."""
        kinds = sorted({(curve.follow_ups, curve.feedback) for curve in curves}, reverse=True)
        alike = ([c for c in curves if (c.follow_ups, c.feedback) == kind] for kind in kinds)
        return [cls._mean(group) for group in sorted(alike, key=len, reverse=True)]

    @classmethod
    def _mean(cls, curves: Sequence[Self]) -> Self:
        turns = []
        for alike in zip(*(curve.turns for curve in curves), strict=True):
            total = _total([turn.added_cost for turn in alike])
            figures = TurnFigures(
                full_pass=fmean(turn.full_pass for turn in alike),
                strict=fmean(turn.strict for turn in alike),
                graded=fmean(turn.graded for turn in alike),
                added_cost=None if total is None else total / len(alike),
            )
            turns.append(figures)
        return cls(
            follow_ups=curves[0].follow_ups,
            feedback=curves[0].feedback,
            runs=len(curves),
            turns=turns,
            given=sum(curve.given for curve in curves),
            broke=sum(curve.broke for curve in curves),
            cost_is_estimate=any(curve.cost_is_estimate for curve in curves),
        )

    @property
    def gain(self) -> str:
        """It follows the agent's name, and has no full stop."""
        first, last = self.turns[0], self.turns[-1]
        words = (
            f"finishes {first.full_pass:.0f}% at once, and {last.full_pass:.0f}% after "
            f"{follow_ups_in_words(self.follow_ups)}"
        )
        if not last.added_cost:
            return words
        about = "about " if self.cost_is_estimate else ""
        cost = "under $0.01" if last.added_cost < 0.01 else f"{about}${last.added_cost:,.2f}"
        return f"{words}, for {cost} more a task"

    @property
    def details(self) -> str:
        first, last = self.turns[0], self.turns[-1]
        if not self.given:
            return "No task had a follow-up."
        return (
            f"Coverage goes from {first.strict:.0f}% to {last.strict:.0f}%. "
            f"{self.feedback.in_words} {self.broke:,} of {self.given:,} broke something that had "
            "passed."
        )


def follow_ups_in_words(count: int) -> str:
    return f"{_NUMBERS.split()[count]} follow-up{'s' * (count != 1)}"


def _total(costs: Sequence[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if len(known) == len(costs) else None
