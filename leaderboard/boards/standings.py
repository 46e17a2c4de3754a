"""The rows and ranks of one model or harness, on each board that has it."""

from collections.abc import Iterator

from leaderboard.boards.ranking import Board, BoardQuery, find_board
from leaderboard.boards.rows import RankedRow
from leaderboard.models import Benchmark, Entry, Harness, LanguageModel, Provenance


def standings(named: LanguageModel | Harness) -> Iterator[tuple[Board, RankedRow]]:
    """Board by board: current versions first, and within a version all tasks before a track."""
    if isinstance(named, LanguageModel):
        entries, only = Entry.objects.filter(model=named), {"model": named.slug}
    else:
        entries = Entry.objects.filter(harness_version__harness=named)
        only = {"harness": named.slug}
    places = list(
        entries.filter(retired_at=None)
        .values_list(
            "task_set__version__benchmark",
            "task_set__version__label",
            "task_set__key",
            "provenance",
            "grader__slug",
        )
        .distinct()
    )
    benchmarks = Benchmark.objects.in_bulk({place[0] for place in places})
    boards = [
        find_board(benchmarks[benchmark], BoardQuery(label, track, source, grader or "", **only))
        for benchmark, label, track, source, grader in places
    ]
    for board in sorted(boards, key=_order):
        for row in board.rows:
            yield board, row


def _order(board: Board) -> tuple[int, ...]:
    return (
        board.version.id != board.benchmark.current_version_id,
        board.benchmark.id,
        -board.version.id,
        list(Provenance).index(board.provenance),
        board.graders.index(board.grader) if board.grader else 0,
        board.task_set.id,
    )
