"""The pages of a benchmark and of one of its tasks."""

from dataclasses import replace
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from leaderboard import access
from leaderboard.analysis import task_outcomes
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.caching.public_pages import public_page
from leaderboard.charts.funnel import funnel_chart
from leaderboard.models import Benchmark, Provenance, TaskSet
from leaderboard.views.rows import page_of


@public_page
@require_safe
def about(request: HttpRequest, slug: str) -> HttpResponse:
    benchmark = get_object_or_404(Benchmark, slug=slug)
    board = find_board(benchmark, BoardQuery.from_parameters(request.GET))
    page = page_of(task_outcomes.finishers(board), request)
    listed = board.version.tasks.filter(key__in=[finishers.key for finishers in page])
    context = {
        "board": board,
        "page": page,
        "tasks": list(zip(listed, page, strict=True)),
        "funnel": funnel_chart(board.version),
        "has_task_results": board.ranking and board.provenance != Provenance.PUBLISHED,
    }
    return render(request, "leaderboard/about.html", context)


@public_page
@require_safe
def task(request: HttpRequest, slug: str, key: str) -> HttpResponse:
    benchmark = get_object_or_404(Benchmark, slug=slug)
    query = replace(BoardQuery.from_parameters(request.GET), track=TaskSet.ALL)
    board = find_board(benchmark, query)
    # PostgreSQL refuses even to look for a NUL.
    if "\0" in key:
        raise Http404
    found = get_object_or_404(board.version.tasks, key=key)
    rows = task_outcomes.rows_on_task(board, found)
    context: dict[str, Any] = {
        "board": board,
        "task": found,
        "page": page_of(rows, request),
        "finished": sum(row.full_pass == 100 for row in rows),
        "sees_criteria": access.may_see_criteria(request.user, board.version),
    }
    if context["sees_criteria"]:
        texts = dict(found.criteria.values_list("number", "text"))
        blockers = task_outcomes.blockers(board, found)
        context["blockers"] = [(blocker, texts.get(blocker.number, "")) for blocker in blockers]
    return render(request, "leaderboard/task.html", context)
