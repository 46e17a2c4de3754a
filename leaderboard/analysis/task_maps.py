"""A board's rows against every task, with the hardest task first."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any
from urllib.parse import quote

import numpy as np
from django.utils.html import format_html_join
from numpy.typing import NDArray

from leaderboard.analysis.task_shares import task_keys, task_shares
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.exports.links import url_maker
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


# Each state's CSS class and its words, in the order of their numbers.
STATES = (
    ("no", "not finished"),
    ("near", "nearly finished"),
    ("some", "finished in some runs"),
    ("yes", "finished"),
)
# With more tasks than this, the picture draws evenly spaced ones.
DRAWN_TASKS = 500
_SQUARE = '<td><a class="{1}" href="{0}" aria-label="{2}"></a></td>'


def overview(found: TaskMap) -> dict[str, Any]:
    """For tables/map_overview.html."""
    drawn = np.unique(np.linspace(0, len(found.keys) - 1, DRAWN_TASKS).round().astype(int))
    strips = [_paths(column) for column in found.states[drawn].T.tolist()]
    return {"strips": list(zip(found.entries, strips, strict=True)), "strip_width": len(drawn)}


def _paths(states: list[int]) -> dict[str, str]:
    """By CSS class, an SVG path along the tasks in that state."""
    paths = dict.fromkeys((NEARLY_FINISHED, SOME_RUNS, FINISHED), "")
    start = 0
    for state, tasks in groupby(states):
        length = len(list(tasks))
        if state in paths:
            paths[state] += f"M{start} 1h{length}"
        start += length
    return {STATES[state][0]: path for state, path in paths.items() if path}


def task_lines(board: Board, found: TaskMap, positions: Sequence[int]) -> list[tuple[object, ...]]:
    """For tables/map_tasks.html, whose loop would be slow over thousands of squares."""
    task_url = url_maker("task", board.benchmark.slug)
    # The task's key is the last part of a cell's address.
    cell_url = url_maker("row-task", last="key")
    starts = [cell_url(entry.row_id).removesuffix("key/") for entry in found.entries]
    lines: list[tuple[object, ...]] = []
    for at in positions:
        key, states = found.keys[at], found.states[at].tolist()
        end = f"{quote(key)}/"
        cells = [(start + end, *STATES[state]) for start, state in zip(starts, states, strict=True)]
        squares = format_html_join("", _SQUARE, cells)
        lines.append((key, f"{task_url(key)}?{board.address}", found.finishers[at], squares))
    return lines
