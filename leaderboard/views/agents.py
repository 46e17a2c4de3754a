"""The pages of a model and of a harness."""

from itertools import groupby

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from leaderboard.boards.standings import standings
from leaderboard.caching.public_pages import public_page, reads
from leaderboard.names import aliases
from leaderboard.tables.rankings import ranking_table, single_run_urls
from leaderboard.views.rows import page_of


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
