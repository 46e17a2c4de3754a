"""Why a task was not finished: one rule for a run's page, the API and `fullpass grade`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

from fullpass_formats.grades.verdicts import Outcome

T = TypeVar("T")


class Cause(StrEnum):
    """Stored, so a value never changes. In the order in which an attempt can come to grief."""

    MISSING = "missing"
    ERRORED = "errored"
    OVER_CAP = "over_cap"
    PATCH_FAILED = "patch_failed"
    NO_CHANGES = "no_changes"
    BUILD_FAILED = "build_failed"
    TESTS_NOT_STARTED = "tests_not_started"
    APP_TIMEOUT = "app_timeout"
    BROKE_PASSING = "broke_passing"
    TESTS_FAILED = "tests_failed"
    CRITERIA_NOT_MET = "criteria_not_met"
    SECOND_PASS = "second_pass"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Cause.MISSING: "Missing from the run",
    Cause.ERRORED: "Errored",
    Cause.OVER_CAP: "A cap was reached",
    Cause.PATCH_FAILED: "The patch did not apply",
    Cause.NO_CHANGES: "Nothing was changed",
    Cause.BUILD_FAILED: "Build failed",
    Cause.TESTS_NOT_STARTED: "The tests could not start",
    Cause.APP_TIMEOUT: "Out of time or memory",
    Cause.BROKE_PASSING: "Something that passed now fails",
    Cause.TESTS_FAILED: "Tests failed",
    Cause.CRITERIA_NOT_MET: "Criteria were not met",
    Cause.SECOND_PASS: "Lost at the second pass",
}


def cause_of(outcome: Outcome, full_pass: bool, noted: Cause | None) -> Cause | None:
    """`noted` is what the grader saw, where that says more than the outcome."""
    if full_pass or outcome == Outcome.LEFT_OUT:
        return None
    return noted or (Cause.CRITERIA_NOT_MET if outcome == Outcome.GRADED else Cause(outcome))


def by_cause(tasks: Iterable[tuple[T, Cause | None]]) -> list[tuple[Cause, list[T]]]:
    """The unfinished ones, with the commonest cause first."""
    groups: dict[Cause, list[T]] = {cause: [] for cause in Cause}
    for task, cause in tasks:
        if cause:
            groups[cause].append(task)
    return sorted((group for group in groups.items() if group[1]), key=lambda g: -len(g[1]))
