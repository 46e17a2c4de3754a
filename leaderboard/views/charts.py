"""A board's charts."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.caching.public_pages import public_page
from leaderboard.charts.page import board_charts
from leaderboard.models import Benchmark


@public_page
@require_safe
def charts(request: HttpRequest, slug: str) -> HttpResponse:
    benchmark = get_object_or_404(Benchmark, slug=slug)
    board = find_board(benchmark, BoardQuery.from_parameters(request.GET))
    context = {"board": board, "charts": board_charts(board)}
    return render(request, "leaderboard/charts.html", context)
