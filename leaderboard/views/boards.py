"""The index of boards, and a board's ranking and charts."""

from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.analysis.leads import Lead, find_lead, lead_context
from leaderboard.analysis.task_shares import tasks_matching
from leaderboard.boards.ranking import Board, BoardQuery, find_board_for_reader
from leaderboard.boards.rows import RankedRow
from leaderboard.caching import revisions
from leaderboard.caching.public_pages import public_page, reads
from leaderboard.charts.page import board_charts
from leaderboard.charts.turns import turns_chart
from leaderboard.exports import badges, previews, tables
from leaderboard.models import Benchmark, BenchmarkVersion
from leaderboard.results import spending
from leaderboard.tables.rankings import ranking_table, single_run_urls
from leaderboard.views.rows import board_of, board_page, find_benchmark, page_of

BOARDS_PER_PAGE = 24
EXPORTS = {
    "csv": "CSV",
    "json": "JSON",
    "md": "Markdown",
    "eee.zip": "For the Every Eval Ever database",
}


@public_page
@reads("page")
@require_safe
def index(request: HttpRequest) -> HttpResponse:
    page = page_of(list(Benchmark.objects.all()), request, BOARDS_PER_PAGE)
    boards = []
    for benchmark in page:
        found = find_board_for_reader(benchmark, BoardQuery())
        boards.append((found, found.ranking[0].entry if found.ranking else None))
    return render(request, "board/index.html", {"page": page, "boards": boards})


@board_page()
def home(request: HttpRequest) -> HttpResponse:
    benchmarks = Benchmark.objects.all()
    benchmark = benchmarks.filter(slug=settings.FRONT_BENCHMARK).first() or benchmarks.first()
    if benchmark is None:
        return render(request, "leaderboard/no_benchmarks.html")
    return _ranking(request, benchmark)


@board_page()
def board(request: HttpRequest, slug: str) -> HttpResponse:
    return _ranking(request, find_benchmark(slug))


@board_page("rows")
def charts(request: HttpRequest, slug: str) -> HttpResponse:
    found = board_of(request, slug)
    every_row = request.GET.get("rows") == "all"
    context = {"board": found, "gallery": board_charts(found, every_row=every_row)}
    return render(request, "board/charts.html", context)


def _ranking(request: HttpRequest, benchmark: Benchmark) -> HttpResponse:
    try:
        found = find_board_for_reader(benchmark, BoardQuery.from_parameters(request.GET))
        page = page_of(found.rows, request)
    except InvalidInput as refusal:
        message = " ".join(problem.message for problem in refusal.problems)
        error = {"title": "No such board", "message": message, "benchmark": benchmark}
        return render(request, "error.html", error, status=400)
    rows = list(page)
    context: dict[str, Any] = {"board": found, "preview": previews.of_board(request, found)}
    if (lead := find_lead(found)) is None:
        with_rows = find_board_for_reader(benchmark, BoardQuery())
        context["with_rows"] = with_rows if with_rows.ranking else None
        return render(request, "board/ranking.html", context)
    if not rows and found.filters.q:
        context["matching_tasks"] = len(tasks_matching(found.version, found.filters.q))
    pickable = found.has_task_results and len(rows) > 1
    context |= lead_context(lead, len(found.ranking)) | {
        "page": page,
        "pickable": pickable,
        "turns": turns_chart([row.entry for row in rows]),
        "table": _table(found, rows, page.number, lead, pickable),
        "estimate_note": spending.estimate_note([row.entry for row in rows]),
        "downloads": _downloads(found, page.number),
        "badge": badges.snippets(request, rows[0].entry) if rows else None,
        "embed_url": tables.path(found),
        "embed_snippet": tables.snippet(request, found),
    }
    return render(request, "board/ranking.html", context)


def _table(found: Board, rows: list[RankedRow], page: int, lead: Lead, pickable: bool) -> str:
    """The page cache serves no signed-in reader, but the table is the same for them all."""

    def draw() -> str:
        return ranking_table(found, rows, single_run_urls(rows), lead=lead, pickable=pickable)

    # Filters are a visitor's own text, so they must not become keys.
    if found.filters:
        return draw()
    return revisions.cached(found.benchmark, f"table {found.query()} {page}", draw)


def _downloads(found: Board, page: int) -> list[tuple[str, str]]:
    slug, query = found.benchmark.slug, found.query()
    links = [
        (label, f"{reverse('export', args=[slug, extension])}?{query}")
        for extension, label in EXPORTS.items()
    ]
    paged = f"{query}&page={page}" if page > 1 else query
    links.append(("This board in the API", f"{reverse('api-board', args=[slug])}?{paged}"))
    links.append(("Atom feed", reverse("board-feed", args=[slug])))
    if found.version.contents == BenchmarkVersion.Contents.APPS:
        version = urlencode({"version": found.version.label})
        links.append(("The tasks", f"{reverse('download-tasks', args=[slug])}?{version}"))
    return links
