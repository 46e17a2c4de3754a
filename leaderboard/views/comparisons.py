"""Two rows side by side, and the grid of models by harnesses."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.analysis.comparisons import cached_comparison, find_row
from leaderboard.analysis.grids import find_grid
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.caching.public_pages import public_page
from leaderboard.models import Benchmark, BenchmarkVersion, CitedTable
from leaderboard.refusals import TooMany


@public_page
@require_safe
def comparison(request: HttpRequest) -> HttpResponse:
    """Takes `a` and `b`, or `row` twice as the board's tick boxes send it."""
    ids = request.GET.getlist("row") or [request.GET.get(side, "") for side in "ab"]
    rows = []
    try:
        if len(ids) != 2 or not all(ids):
            raise InvalidInput.because("two_rows", "Go back and tick exactly two rows of a board.")
        rows = [find_row(row_id, side) for row_id, side in zip(ids, "ab", strict=True)]
        found = cached_comparison(rows[0], rows[1], request.user, request)
        context: dict[str, Any] = {"comparison": found}
    except TooMany:
        raise
    except InvalidInput as refusal:
        context = {"refusal": refusal.problems[0].message}
    status = 400 if "refusal" in context else 200
    return render(request, "leaderboard/compare.html", context | {"rows": rows}, status=status)


@public_page
@require_safe
def grid(request: HttpRequest, slug: str) -> HttpResponse:
    benchmark = get_object_or_404(Benchmark, slug=slug)
    board = find_board(benchmark, BoardQuery.from_parameters(request.GET))
    context = {"board": board, "grid": find_grid(board), **_harness_study(board.version)}
    return render(request, "leaderboard/grid.html", context)


def _harness_study(version: BenchmarkVersion) -> dict[str, Any]:
    study = version.cited_tables.filter(kind=CitedTable.Kind.HARNESS_STUDY).first()
    lines = defaultdict(list)
    for row in study.rows if study else []:
        lines[row["model"], row["track"]].append(row)
    return {"study": study, "study_lines": list(lines.values())}
