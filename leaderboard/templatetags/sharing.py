"""What pages need in order to be shared."""

from django import template
from django.template import RequestContext
from django.urls import reverse
from django.utils.html import format_html

from leaderboard.boards.ranking import Board
from leaderboard.exports import links, previews, wording

register = template.Library()
register.filter("headline", wording.headline)
register.filter("origin", wording.origin)
register.filter("board_path", links.board_path_of)


@register.simple_tag(takes_context=True)
def board_query(context: RequestContext, board: Board) -> str:
    return links.board_query(context.request, board)


@register.simple_tag(takes_context=True)
def board_preview(context: RequestContext, board: Board) -> previews.Preview:
    return previews.of_board(context.request, board)


@register.simple_tag(takes_context=True)
def embed_snippet(context: RequestContext, board: Board) -> str:
    path = reverse("embed", args=[board.benchmark.slug])
    return format_html(
        '<iframe src="{}" title="{}" width="100%" height="480" style="border: 0"></iframe>',
        links.absolute(context.request, f"{path}?{links.board_query(context.request, board)}"),
        wording.population(board.version, board.task_set),
    )
