"""The board pages."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import urlencode
from uuid import UUID

from django.core.paginator import InvalidPage, Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.cache import patch_cache_control
from django.views.decorators.http import require_safe

from grading.problems import InvalidInput
from leaderboard.boards import Board, BoardQuery, Row, find_board
from leaderboard.charts.gap import gap_chart
from leaderboard.models import Assessment, Benchmark

ROWS_PER_PAGE = 100


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    benchmark = Benchmark.objects.first()
    if benchmark is None:
        return render(request, "leaderboard/no_benchmarks.html")
    return _board_page(request, benchmark)


@require_safe
def board(request: HttpRequest, slug: str) -> HttpResponse:
    return _board_page(request, get_object_or_404(Benchmark, slug=slug))


def _board_page(request: HttpRequest, benchmark: Benchmark) -> HttpResponse:
    try:
        found = find_board(benchmark, BoardQuery.from_parameters(request.GET))
        page = _page_of(found.rows, request.GET.get("page") or "1")
    except InvalidInput as refusal:
        message = " ".join(problem.message for problem in refusal.problems)
        error = {"title": "No such board", "message": message, "benchmark": benchmark}
        return render(request, "error.html", error, status=400)
    rows = list(page)
    run_urls = _run_urls(rows)
    context = {
        "board": found,
        "board_url": benchmark.get_absolute_url(),
        "benchmarks": Benchmark.objects.all(),
        "page": page,
        "rows": [(row, run_urls[row.entry.id]) for row in rows],
        "citations": sorted({(r.entry.citation, r.entry.citation_url) for r in rows} - {("", "")}),
        "chart": gap_chart([row.entry for row in rows], found.floor),
        "json_url": _json_url(found, page.number),
    }
    response = render(request, "leaderboard/board.html", context)
    if request.user.is_authenticated:
        patch_cache_control(response, private=True)
    return response


def _page_of(rows: list[Row], number: str) -> Page[Row]:
    pages = Paginator(rows, ROWS_PER_PAGE)
    try:
        return pages.page(number)
    except InvalidPage as error:
        message = f'This board has no page "{number}". Its last page is {pages.num_pages}.'
        raise InvalidInput.because("unknown_page", message, "page") from error


def _run_urls(rows: Sequence[Row]) -> dict[UUID, list[str]]:
    """By entry, the pages of the very gradings that it averages."""
    counted = Assessment.objects.filter(entries__in=[row.entry.id for row in rows])
    urls = defaultdict(list)
    for entry, assessment, run, shown in counted.values_list(
        "entries", "id", "run", "run__assessment"
    ):
        name, target = ("run", run) if assessment == shown else ("assessment", assessment)
        urls[entry].append(reverse(name, args=[target]))
    return urls


def _json_url(found: Board, page: int) -> str:
    """Spells out the defaults, so that the link names this board even after they change."""
    parameters = {
        "version": found.version.label,
        "track": found.task_set.key,
        "provenance": found.provenance.value,
        "grader": found.grader.slug if found.grader else "",
        "sort": found.sort,
        "page": page if page > 1 else "",
    }
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{reverse('api-board', args=[found.benchmark.slug])}?{query}"
