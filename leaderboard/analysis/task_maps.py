"""A board's rows against every task, with the hardest task first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leaderboard.analysis.task_shares import task_keys, task_shares
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.models import Entry

MAPPED_ROWS = 50
# The share of a task's criteria from which an unfinished task counts as nearly finished.
NEARLY = 0.75

UNFINISHED, NEARLY_FINISHED, SOME_RUNS, FINISHED = range(4)
GROUPS = {
    "all": "All tasks",
    "nobody": "Nobody finishes",
    "one": "Only one row finishes",
    "nearly": "Nearly finished",
    "everybody": "Everybody finishes",
}


@dataclass(frozen=True)
class TaskMap:
    # The rows that are drawn. The order of the tasks, `finishers` and `groups` count every row.
    entries: list[Entry]
    keys: list[str]
    # One of the four states above, by task and then by drawn row.
    states: NDArray[np.int8]
    finishers: list[int]
    # For each of GROUPS, the positions of its tasks.
    groups: dict[str, list[int]]


def find_task_map(board: Board) -> TaskMap:
    """Of the rows that pass the filters. The board must have task results, and such rows."""
    return revisions.cached(board.benchmark, f"task map {board.rows.ids}", lambda: _compute(board))


def _compute(board: Board) -> TaskMap:
    keys, entries = task_keys(board.task_set), [row.entry for row in board.rows]
    completion, coverage = (task_shares(entries, metric) for metric in ("full_pass", "strict"))
    finished = np.column_stack([completion[entry.id] for entry in entries])
    met = np.column_stack([coverage.get(entry.id, completion[entry.id]) for entry in entries])
    order = np.lexsort([met.mean(axis=1).round(9), finished.mean(axis=1).round(9)])
    finished, met = finished[order], met[order]
    states = np.select(
        [finished == 1, finished > 0, met >= NEARLY], [FINISHED, SOME_RUNS, NEARLY_FINISHED]
    )
    finishers = np.count_nonzero(finished, axis=1)
    is_several = len(entries) > 1
    groups = {
        "all": np.ones(len(keys)),
        "nobody": finishers == 0,
        "one": (finishers == 1) & is_several,
        "nearly": (states == NEARLY_FINISHED).any(axis=1),
        "everybody": (states == FINISHED).all(axis=1) & is_several,
    }
    return TaskMap(
        entries[:MAPPED_ROWS],
        [keys[at] for at in order],
        states[:, :MAPPED_ROWS].astype(np.int8),
        finishers.tolist(),
        {name: np.flatnonzero(held).tolist() for name, held in groups.items()},
    )
