"""The pages of a model and of a harness, and a harness's history."""

from itertools import groupby

from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from leaderboard import access
from leaderboard.analysis.harness_history import history_of, with_entries
from leaderboard.boards.standings import standings
from leaderboard.caching.public_pages import public_page, reads
from leaderboard.charts.harness_history import source_of, versions_chart
from leaderboard.models import Entry, Harness, Provenance
from leaderboard.names import aliases
from leaderboard.results import spending
from leaderboard.tables.rankings import ranking_table, single_run_urls
from leaderboard.views.rows import page_of

CHARTS_PER_PAGE = 6


@public_page
@reads("page")
@require_safe
def model(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, "model", aliases.public_models(), slug)


@public_page
@reads("page")
@require_safe
def harness(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, "harness", aliases.public_harnesses(), slug)


@public_page
@reads("page")
@require_safe
def history(request: HttpRequest, slug: str) -> HttpResponse:
    """A harness that has only private runs is known only to those whose runs they are."""
    public = aliases.public_harnesses()
    own = access.own_runs(request.user).values("harness_version__harness")
    known = Harness.objects.filter(Q(id__in=public.values("id")) | Q(id__in=own))
    if (named := aliases.find_named(known, slug)) is None:
        raise Http404
    if named.slug != slug:
        return redirect("history", named.slug)
    page = page_of(history_of(named, request.user), request, CHARTS_PER_PAGE)
    sections = []
    for number, (series, rows) in enumerate(with_entries(page), start=1):
        chart = versions_chart(f"history-{number}", rows, len(series.versions))
        sections.append((chart, _history_lines(rows)))
    context = {
        "harness": named,
        "is_public": public.filter(id=named.id).exists(),
        "sections": sections,
        "page": page,
    }
    return render(request, "leaderboard/history.html", context)


def _history_lines(rows: list[Entry]) -> list[tuple[Entry, spending.Spent | None, Entry | None]]:
    """Newest first, each with its cost, and with the same submitter's row before it."""
    last: dict[object, Entry] = {}
    lines = []
    for entry in rows:
        earlier = last.get(source := source_of(entry))
        is_cited = entry.provenance == Provenance.PUBLISHED
        lines.append((entry, spending.spent(entry, spending.COST), None if is_cited else earlier))
        last[source] = entry
    return lines[::-1]


def _page(
    request: HttpRequest, kind: str, public: QuerySet[aliases.Named], spelling: str
) -> HttpResponse:
    if (named := aliases.find_named(public, spelling)) is None:
        raise Http404
    if named.slug != spelling:
        return redirect(kind, named.slug)
    page = page_of(list(standings(named)), request)
    runs = single_run_urls([row for _, row in page])
    groups = [
        (board, ranking_table(board, [row for _, row in group], runs))
        for board, group in groupby(page, key=lambda line: line[0])
    ]
    context = {"kind": kind, "named": named, "groups": groups, "page": page}
    return render(request, "leaderboard/agent.html", context)
