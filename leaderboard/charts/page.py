"""Every chart of a board, in the order of its page. One with nothing to show is left out."""

from dataclasses import dataclass

from leaderboard.boards.ranking import METRICS, Board, current_entries
from leaderboard.caching import revisions
from leaderboard.charts.figure import Chart
from leaderboard.charts.groups import breakdown_charts
from leaderboard.charts.history import history_chart
from leaderboard.charts.intervals import intervals_chart
from leaderboard.charts.misses import misses_chart
from leaderboard.charts.pareto import effort_charts, measures_of
from leaderboard.charts.rank_shift import rank_shift_chart
from leaderboard.charts.turns import turns_chart
from leaderboard.models import Entry, TaskSet

# The rows drawn at first, and on request. A browser cannot draw many more.
USUAL_ROWS, MOST_ROWS = 50, 500


@dataclass(frozen=True)
class ChartSet:
    charts: list[Chart]
    drawn: int
    # How many rows a reader may ask for instead. Zero where that would add none.
    on_request: int
    # Where this board gives no cost or tokens: the tracks that do.
    tracks_with_effort: list[TaskSet]


def board_charts(board: Board, *, every_row: bool = False) -> ChartSet:
    most = MOST_ROWS if every_row else USUAL_ROWS
    # The rows, and not the filters that chose them, so that searches cannot fill the cache.
    key = f"charts {board.sort} {most} {board.rows.ids}"
    return revisions.cached(board.benchmark, key, lambda: _compute(board, most))


def _compute(board: Board, most: int) -> ChartSet:
    every = [row.entry for row in board.rows]
    if not (entries := every[:most]):
        return ChartSet([], 0, 0, [])
    by_track, efforts = _entries_by_track(board), effort_charts(every, most)
    charts = [
        *efforts,
        intervals_chart(entries),
        turns_chart(entries),
        rank_shift_chart(entries, by_track, board.sort if board.sort in METRICS else METRICS[0]),
        misses_chart(board, entries),
        history_chart(board),
        *breakdown_charts(board, entries),
    ]
    on_request = min(len(every), MOST_ROWS)
    return ChartSet(
        [chart for chart in charts if chart],
        len(entries),
        on_request if on_request > len(entries) else 0,
        [] if efforts else [track for track, rows in by_track.items() if measures_of(rows)],
    )


def _entries_by_track(board: Board) -> dict[TaskSet, list[Entry]]:
    by_track: dict[TaskSet, list[Entry]] = {
        task_set: [] for task_set in board.task_sets if task_set.key != TaskSet.ALL
    }
    for entry in current_entries().filter(
        task_set__in=list(by_track), provenance=board.provenance, grader=board.grader
    ):
        by_track[entry.task_set].append(entry)
    return by_track
