"""The board pages."""

from collections.abc import Iterable
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_settings import MODES
from leaderboard.boards.headlines import headline
from leaderboard.boards.ranking import Board, BoardQuery, find_board, newest_version_with_rows
from leaderboard.caching.public_pages import public_page
from leaderboard.charts.gap import gap_chart
from leaderboard.models import Benchmark
from leaderboard.models.agents import Named
from leaderboard.views.rows import page_of, with_run_urls

# A parameter, its chosen value, and the values on offer with their labels.
Select = tuple[str, str, Iterable[tuple[str, str]]]

SORTS = {"full_pass": "↓ Completion", "strict": "↓ Coverage", "graded": "↓ Graded"}


@public_page
@require_safe
def home(request: HttpRequest) -> HttpResponse:
    benchmarks = Benchmark.objects.all()
    benchmark = benchmarks.filter(slug=settings.FRONT_BENCHMARK).first() or benchmarks.first()
    if benchmark is None:
        return render(request, "leaderboard/no_benchmarks.html")
    # Loading a new version must not blank the front page. The page's links keep the query.
    shown = None if request.GET.get("version") else newest_version_with_rows(benchmark)
    if shown and shown.id != benchmark.current_version_id:
        query = request.GET.copy()
        query["version"] = shown.label
        request.GET = query  # type: ignore[assignment]
    return _board_page(request, benchmark)


@public_page
@require_safe
def board(request: HttpRequest, slug: str) -> HttpResponse:
    return _board_page(request, get_object_or_404(Benchmark, slug=slug))


def _board_page(request: HttpRequest, benchmark: Benchmark) -> HttpResponse:
    try:
        found = find_board(benchmark, BoardQuery.from_parameters(request.GET))
        page = page_of(found.rows, request)
    except InvalidInput as refusal:
        message = " ".join(problem.message for problem in refusal.problems)
        error = {"title": "No such board", "message": message, "benchmark": benchmark}
        return render(request, "error.html", error, status=400)
    entries = [row.entry for row in found.ranking]
    context = {
        "board": found,
        "board_url": benchmark.get_absolute_url(),
        "benchmarks": Benchmark.objects.all(),
        "headline": headline(found),
        "selects": _selects(found),
        "page": page,
        "rows": with_run_urls(list(page)),
        "citations": sorted({(e.citation, e.citation_url) for e in entries} - {("", "")}),
        "chart": gap_chart([row.entry for row in page], found.floor),
        "json_url": _json_url(found, page.number),
    }
    return render(request, "leaderboard/board.html", context)


def _selects(found: Board) -> list[Select]:
    def offer(name: str, chosen: str, named: Iterable[Named]) -> Select:
        labels = {"": f"Any {name}"} | dict(sorted({(each.slug, each.name) for each in named}))
        # A filter brought along from another tab must stay in sight.
        labels.setdefault(chosen, chosen)
        return name, chosen, labels.items()

    entries, filters = [row.entry for row in found.ranking], found.filters
    return [
        offer("model", filters.model, (entry.model for entry in entries)),
        offer("harness", filters.harness, (entry.harness_version.harness for entry in entries)),
        ("mode", filters.mode, [("", "Any mode"), *MODES.items()]),
        ("sort", found.sort, SORTS.items()),
    ]


def _json_url(found: Board, page: int) -> str:
    parameters = {"sort": found.sort, **vars(found.filters), "page": page if page > 1 else ""}
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{reverse('api-board', args=[found.benchmark.slug])}?{found.address}&{query}"
