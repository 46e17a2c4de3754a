"""Every chart of a board, in the order of its page."""

from leaderboard.boards.ranking import Board, standing_entries
from leaderboard.caching import revisions
from leaderboard.charts.figure import Chart, NoChart
from leaderboard.charts.groups import breakdown_charts
from leaderboard.charts.history import history_chart
from leaderboard.charts.intervals import intervals_chart
from leaderboard.charts.misses import misses_chart
from leaderboard.charts.pareto import effort_charts
from leaderboard.charts.rank_shift import rank_shift_chart
from leaderboard.models import Entry, TaskSet


def board_charts(board: Board) -> list[Chart | NoChart]:
    if not board.rows:
        return []
    # The rows, and not the filters that chose them, so that searches cannot fill the cache.
    key = f"charts {board.sort} {[row.entry.id for row in board.rows]}"
    return revisions.cached(board.benchmark, key, lambda: _compute(board))


def _compute(board: Board) -> list[Chart | NoChart]:
    entries = [row.entry for row in board.rows]
    by_track = _entries_by_track(board)
    return [
        intervals_chart(entries),
        *effort_charts(entries, by_track),
        rank_shift_chart(entries, by_track, board.sort),
        misses_chart(board),
        history_chart(board),
        *breakdown_charts(board),
    ]


def _entries_by_track(board: Board) -> dict[TaskSet, list[Entry]]:
    by_track: dict[TaskSet, list[Entry]] = {
        task_set: [] for task_set in board.task_sets if task_set.key != TaskSet.ALL
    }
    for entry in standing_entries().filter(
        task_set__in=list(by_track), provenance=board.provenance, grader=board.grader
    ):
        by_track[entry.task_set].append(entry)
    return by_track
