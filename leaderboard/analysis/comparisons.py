"""Compare two rows of one board."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from statistics import fmean
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.http import HttpRequest

from fullpass_formats.control_characters import storable
from fullpass_formats.problems import InvalidInput
from leaderboard.access import Viewer, visible_runs
from leaderboard.accounts import rate_limits
from leaderboard.analysis import verdicts
from leaderboard.analysis.task_shares import task_keys
from leaderboard.boards import citations
from leaderboard.caching import revisions
from leaderboard.exports import wording
from leaderboard.models import Entry, Run, TaskResult
from leaderboard.results.private_rows import board_row_id, row_of
from leaderboard.statistics.drops import drops
from leaderboard.statistics.paired import TIE, Difference, difference, tasks_to_settle

OTHER_SETTINGS = "These rows differ in their settings, which may account for the gap."
CONFOUNDED = (
    "These rows differ in both model and harness, so the gap cannot be credited to either one."
)


class DifferingTask(NamedTuple):
    """Percentages, each a mean over the row's runs."""

    task: str
    a_full_pass: float
    b_full_pass: float
    a_strict: float | None
    b_strict: float | None


@dataclass(frozen=True)
class Comparison:
    a: Entry
    b: Entry
    # A name for each row, with enough detail to tell the two apart.
    names: list[str]
    full_pass: Difference
    # None unless both report coverage.
    strict: Difference | None
    # None where the gap in completion is real, or is zero.
    tasks_to_settle: int | None
    # One-sided: how often chance would put the row that finished less so far behind on them.
    p_on_these_tasks: float
    warnings: list[str]
    tasks: list[DifferingTask]

    @property
    def verdict(self) -> str:
        return verdicts.verdict(self.names, "full-task completion", self.full_pass)

    @property
    def on_these_tasks(self) -> str:
        return verdicts.on_these_tasks(self.names, self.full_pass, self.p_on_these_tasks)

    @property
    def details(self) -> list[str]:
        sentences = []
        if self.tasks_to_settle:
            sentences.append(
                f"It would take about {self.tasks_to_settle:,} tasks like these to settle a gap "
                f"of that size, and this board has {self.a.counted.size:,}."
            )
        if self.strict is None:
            return [*sentences, "Criterion coverage is not reported, so it cannot be compared."]
        return [*sentences, verdicts.verdict(self.names, "criterion coverage", self.strict)]

    @property
    def sentence(self) -> str:
        return " ".join([self.verdict, *self.details])


def find_rows(ids: Sequence[str], viewer: Viewer) -> list[Entry]:
    """A run stands for its row, with its repeats. Where both are in one row, it stands alone."""
    found = [find_row_or_run(id_, side, viewer) for id_, side in zip(ids, "ab", strict=True)]
    like = next((each for each in found if isinstance(each, Entry)), None)

    def rows(*, alone: bool) -> list[Entry]:
        return [
            each if isinstance(each, Entry) else row_of(each, viewer, like, alone=alone)
            for each in found
        ]

    a, b = rows(alone=False)
    if found[0] == found[1]:
        return [a, a]
    return rows(alone=True) if board_row_id(a) == board_row_id(b) else [a, b]


def find_row_or_run(row_id: str, parameter: str, viewer: Viewer) -> Entry | Run:
    """The row may be the one that took this one's runs over when two names were merged."""
    message = "Give the id of a row that is on a board now, or of a run that you may see."
    with suppress(ValueError):
        if run := visible_runs(viewer).filter(id=UUID(row_id)).first():
            return run
        if last := citations.last_entry(UUID(row_id)):
            if current := citations.history(last).current:
                return current
            message = f"{last} was withdrawn. {message}"
    raise InvalidInput.because("unknown_row", message, parameter)


def cached_comparison(a: Entry, b: Entry, viewer: Viewer, request: HttpRequest) -> Comparison:
    """Only a comparison that has to be worked out counts against the viewer's rate limit."""

    def work_out() -> Comparison:
        rate_limits.charge(rate_limits.COMPARISONS, viewer, request)
        return compare(a, b)

    if a.pooled or b.pooled:
        # Nothing private enters a cache that others read.
        return work_out()
    return revisions.cached(a.task_set.version.benchmark, f"compare {a.id} {b.id}", work_out)


def compare(a: Entry, b: Entry) -> Comparison:
    _check_comparable(a, b)
    finished = a.task_shares["full_pass"], b.task_shares["full_pass"]
    full_pass = difference(*finished, yes_or_no=a.runs == b.runs == 1)
    strict = None
    if a.task_shares["strict"] and b.task_shares["strict"]:
        strict = difference(a.task_shares["strict"], b.task_shares["strict"], yes_or_no=False)
    names = wording.agents([a, b])
    return Comparison(
        a=a,
        b=b,
        names=names,
        full_pass=full_pass,
        strict=strict,
        tasks_to_settle=None if full_pass.is_real else tasks_to_settle(*finished),
        p_on_these_tasks=_p_on_these_tasks(*((a, b) if full_pass.difference > 0 else (b, a))),
        warnings=_warnings(a, b, names),
        tasks=_differing_tasks(a, b),
    )


def attempts_apart(a: Entry, b: Entry, key: str) -> tuple[TaskResult, TaskResult] | None:
    """An attempt of each row at a task: the best of the one that leads, and the other's worst."""

    def met(result: TaskResult) -> float:
        return result.full_pass + (result.tally.strict if result.tally else 0)

    of_task = TaskResult.objects.filter(task__key=storable(key)).order_by("id")
    ours, theirs = (list(of_task.filter(assessment__in=e.live_assessments())) for e in (a, b))
    if not (ours and theirs):
        return None
    if fmean(map(met, ours)) >= fmean(map(met, theirs)):
        return max(ours, key=met), min(theirs, key=met)
    return min(ours, key=met), max(theirs, key=met)


def _p_on_these_tasks(ahead: Entry, behind: Entry) -> float:
    def attempts(entry: Entry) -> list[list[bool]]:
        finished = (round(share * entry.runs) for share in entry.task_shares["full_pass"])
        return [[run < count for run in range(entry.runs)] for count in finished]

    return drops(list(zip(attempts(ahead), attempts(behind), strict=True)))[0].p_value


def _warnings(a: Entry, b: Entry, names: list[str]) -> list[str]:
    warnings = []
    if a.model_id != b.model_id and a.harness_version.harness != b.harness_version.harness:
        warnings.append(CONFOUNDED)
    if a.settings != b.settings:
        warnings.append(OTHER_SETTINGS)
    if a.unanswered or b.unanswered:
        rows = zip(names, (a, b), strict=True)
        zeros = " ".join(f"For {name}, {wording.zeros(e)}." for name, e in rows if e.unanswered)
        warnings.append(f"{zeros} An outage can look like a gap.")
    return warnings


def _check_comparable(a: Entry, b: Entry) -> None:
    if a.task_set_id != b.task_set_id:
        raise InvalidInput.because(
            "different_task_sets",
            "These rows are scores on different tasks, so their gap says nothing about the agents. "
            "Choose two from the same benchmark version and track.",
        )
    if not a.task_shares or not b.task_shares:
        raise InvalidInput.because(
            "no_task_results",
            "A paired test needs per-task results, and quoted figures have none. The board's "
            "intervals and rank ranges are all that can be said.",
        )
    if (a.provenance, a.grader_id) != (b.provenance, b.grader_id):
        raise InvalidInput.because(
            "different_graders",
            "These rows had different graders, so their gap may be the graders' doing. Choose two "
            "from the same board.",
        )
    if a == b:
        message = f"Both are the same row, {a}. If this link is old, two names were merged since."
        raise InvalidInput.because("same_row", f"{message} Choose two different rows.")


def _differing_tasks(a: Entry, b: Entry) -> list[DifferingTask]:
    """Those where A leads most come first."""
    keys = task_keys(a.counted)
    unknown = [np.nan] * len(keys)
    columns = 100 * np.array(
        [row.task_shares[metric] or unknown for metric in ("full_pass", "strict") for row in (a, b)]
    )
    leads = np.nan_to_num(columns[[0, 2]] - columns[[1, 3]])
    order = np.lexsort(-leads[::-1])
    differing = order[(np.abs(leads) > TIE).any(axis=0)[order]]
    figures: list[list[Any]] = [
        [None if isnan(x) else x for x in each] for each in columns.T[differing].tolist()
    ]
    return [DifferingTask(keys[at], *each) for at, each in zip(differing, figures, strict=True)]
