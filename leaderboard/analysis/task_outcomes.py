"""A board seen task by task: who finishes each, and what stops the others."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Count

from fullpass_formats.grades.verdicts import Verdict, decode
from leaderboard.analysis.task_shares import task_keys
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.models import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Finishers:
    """How many rows finish a task in all their runs, and how many only in some."""

    key: str
    always: int
    sometimes: int


@dataclass(frozen=True)
class RowOnTask:
    """Percentages, each a mean over the row's runs."""

    entry_id: str
    full_pass: float
    strict: float | None


@dataclass(frozen=True)
class Blocker:
    """Counts of runs: those that missed a criterion, and those that missed nothing else."""

    number: int
    missed: int
    missed_alone: int


def finishers(board: Board) -> list[Finishers]:
    """One for each task of the board's track, in the benchmark's order."""

    def count() -> list[Finishers]:
        keys = task_keys(board.task_set)
        always, sometimes = [0] * len(keys), [0] * len(keys)
        stored = board.entries().filter(task_shares__isnull=False)
        for shares in stored.values_list("task_shares__full_pass", flat=True).iterator():
            for position, share in enumerate(shares):
                always[position] += share == 1
                sometimes[position] += 0 < share < 1
        return list(map(Finishers, keys, always, sometimes))

    return _cached(board, "finishers", count)


def rows_on_task(board: Board, task: Task) -> list[RowOnTask]:
    """Best on this task first. Empty for cited figures, which have no task results."""

    if task.key in board.task_set.omitted:
        return []

    def read() -> dict[str, tuple[float, float | None]]:
        position = task_keys(board.task_set).index(task.key)
        columns = [f"task_shares__{metric}__{position}" for metric in ("full_pass", "strict")]
        stored = board.entries().filter(task_shares__isnull=False).values_list("id", *columns)
        return {
            entry_id.hex: (100 * full_pass, None if strict is None else 100 * strict)
            for entry_id, full_pass, strict in stored
        }

    shares = _cached(board, f"shares of {task.id}", read)
    rows = [RowOnTask(id_, *shares[id_]) for id_ in board.ranking.ids if id_ in shares]
    return sorted(rows, key=lambda row: (-row.full_pass, -(row.strict or 0)))


def blockers(board: Board, task: Task) -> list[Blocker]:
    """The criteria that the board's runs missed. Those most often the only miss come first."""

    if task.is_harbor:
        # Each run has its own tests, so the same number need not mean the same test.
        return []

    def count() -> list[Blocker]:
        missed: Counter[int] = Counter()
        alone: Counter[int] = Counter()
        # As a join, SQLite would try every row of the board for every result.
        results = task.results.filter(assessment__in=board.entries().values("assessments"))
        for letters, runs in results.values_list("verdicts").annotate(Count("id")):
            verdicts = enumerate(decode(letters), start=1)
            misses = {number: runs for number, verdict in verdicts if verdict != Verdict.PASS}
            missed.update(misses)
            if len(misses) == 1:
                alone.update(misses)
        found = [Blocker(number, missed[number], alone[number]) for number in sorted(missed)]
        return sorted(found, key=lambda blocker: (-blocker.missed_alone, -blocker.missed))

    return _cached(board, f"blockers of {task.id}", count)


def unheard_runs(board: Board, task: Task) -> int:
    """How many of the board's runs were judged on this task with no transcript of its sound."""
    results = task.results.filter(
        unheard=True, assessment__in=board.entries().values("assessments")
    )
    return _cached(board, f"unheard on {task.id}", results.count)


def _cached(board: Board, what: str, compute: Callable[[], T]) -> T:
    return revisions.cached(board.benchmark, f"{what} on {board.address}", compute)
