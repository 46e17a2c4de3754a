"""Two rows side by side, and the grid of models by harnesses."""

from collections import defaultdict
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.analysis.comparisons import attempts_apart, cached_comparison, find_rows
from leaderboard.analysis.grids import find_grid, finding
from leaderboard.caching.public_pages import public_page, reads
from leaderboard.models import BenchmarkVersion, CitedTable, Entry
from leaderboard.refusals import TooMany
from leaderboard.results import spending
from leaderboard.statistics.paired import SIGNIFICANCE
from leaderboard.views.rows import board_of, board_page, page_of

MODELS_PER_PAGE = 50


@public_page
@reads("a", "b", "row", "page", "task")
@require_safe
def comparison(request: HttpRequest) -> HttpResponse:
    """Takes `a` and `b`, or `row` twice as the board's tick boxes send it.

    With `task`, it leads to their attempts at that task, side by side.
    """
    ids = request.GET.getlist("row") or [request.GET.get(side, "") for side in "ab"]
    rows = []
    try:
        if len(ids) != 2 or not all(ids):
            raise InvalidInput.because("two_rows", "Go back and tick exactly two rows or runs.")
        rows = find_rows(ids, request.user)
        if key := request.GET.get("task"):
            if not (apart := attempts_apart(rows[0], rows[1], key)):
                raise Http404
            return redirect("side-by-side", *(result.assessment_id for result in apart), key)
        found = cached_comparison(rows[0], rows[1], request.user, request)
        context: dict[str, Any] = {
            "comparison": found,
            "page": page_of(found.tasks, request),
            "significance": SIGNIFICANCE,
            "spending": _spending(rows),
            "estimate_note": spending.estimate_note(rows),
        }
    except TooMany:
        raise
    except InvalidInput as refusal:
        context = {"refusal": refusal.problems[0].message}
    shared = {"rows": rows, "version": rows[0].task_set.version if rows else None}
    status = 400 if "refusal" in context else 200
    return render(request, "leaderboard/compare.html", context | shared, status=status)


@board_page()
def grid(request: HttpRequest, slug: str) -> HttpResponse:
    board = board_of(request, slug)
    found = find_grid(board)
    page = page_of(found.lines, request, MODELS_PER_PAGE)
    effects = [(effect, *finding(effect, found.effect_count)) for effect in found.effects]
    bounds = [abs(bound) for effect in found.effects for bound in effect.full_pass.interval]
    context = _harness_study(board.version) | {
        "board": board,
        "grid": found,
        "page": page,
        "lines": [(model, zip(found.harnesses, cells, strict=True)) for model, cells in page],
        "effects": effects,
        "reach": max(bounds, default=1),
        "largest_real": next((lead for effect, lead, _ in effects if effect.full_pass.is_real), ""),
    }
    return render(request, "board/grid.html", context)


def _spending(rows: list[Entry]) -> list[tuple[str, list[spending.Spent | None]]]:
    return [
        (str(spending.MEASURES[key]), [spending.spent(entry, key) for entry in rows])
        for key in spending.known_measures(rows)
    ]


def _harness_study(version: BenchmarkVersion) -> dict[str, Any]:
    study = version.cited_tables.filter(kind=CitedTable.Kind.HARNESS_STUDY).first()
    lines = defaultdict(list)
    for row in study.rows if study else []:
        lines[row["model"], row["track"]].append(row)
    return {"study": study, "study_lines": list(lines.values())}
