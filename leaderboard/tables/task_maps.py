"""A task map drawn twice: whole as a picture, and a page at a time as a table of links."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

import numpy as np
from django.utils.html import format_html_join

from leaderboard.analysis.task_maps import FINISHED, NEARLY_FINISHED, SOME_RUNS, TaskMap
from leaderboard.boards.ranking import Board
from leaderboard.exports.links import url_maker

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
