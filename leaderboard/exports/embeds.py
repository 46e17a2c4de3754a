"""A board as a table for another site's <iframe>."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from leaderboard.boards.ranking import Board
from leaderboard.exports import wording
from leaderboard.exports.links import absolute
from leaderboard.results import spending

EMBEDDED_ROWS = 25
# From static/css/embed.css. The frame has no script with which to measure itself, so its text
# gets the room that it needs on a phone.
ROW_PIXELS, FIXED_PIXELS, LINE_PIXELS, LINE_LETTERS = 48, 140, 18, 40


def path(board: Board) -> str:
    return f"{reverse('embed', args=[board.benchmark.slug])}?{board.query()}"


def snippet(request: HttpRequest, board: Board) -> str:
    lines = sum(1 + len(text) // LINE_LETTERS for text in _texts(board).values())
    rows = min(len(board.rows), EMBEDDED_ROWS)
    return format_html(
        '<iframe src="{}" title="{}" width="100%" height="{}" style="border: 0"></iframe>',
        absolute(request, path(board)),
        wording.population(board.version, board.task_set),
        FIXED_PIXELS + ROW_PIXELS * rows + LINE_PIXELS * lines,
    )


def page_context(board: Board) -> dict[str, Any]:
    rows, measure = board.rows[:EMBEDDED_ROWS], spending.MEASURES.get(board.sort)
    lines = [(row, measure and spending.spent(row.entry, board.sort)) for row in rows]
    return _texts(board) | {"lines": lines, "measure": measure, "total": len(board.rows)}


def _texts(board: Board) -> dict[str, str]:
    return {
        "population": wording.population(board.version, board.task_set),
        "ordering": f"{wording.ordering(board.sort)}.",
        "origin": wording.with_first_caveat(wording.board_origin(board), board.version),
    }
