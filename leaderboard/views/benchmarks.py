"""The pages about a benchmark's tasks: the list, the map, one task, and one row on one task."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.analysis import task_maps, task_outcomes
from leaderboard.analysis.comparisons import find_row_or_run
from leaderboard.analysis.task_maps import DRAWN_TASKS, overview, task_lines
from leaderboard.analysis.task_shares import tasks_matching
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.downloads import tasks_zip
from leaderboard.boards.ranking import BoardQuery, find_board, find_board_for_reader
from leaderboard.charts.funnel import funnel_chart
from leaderboard.models import BenchmarkVersion, Entry, TaskResult, TaskSet
from leaderboard.results.private_rows import row_of
from leaderboard.views.rows import board_of, board_page, find_benchmark, page_of

TASKS_PER_MAP_PAGE = 40


@board_page("task")
def about(request: HttpRequest, slug: str) -> HttpResponse:
    board = board_of(request, slug)
    every, search = task_outcomes.finishers(board), request.GET.get("task", "").strip()
    wanted = tasks_matching(board.version, search) if search else None
    page = page_of([each for each in every if wanted is None or each.key in wanted], request)
    listed = board.version.tasks.filter(key__in=[finishers.key for finishers in page])
    context = {
        "board": board,
        "page": page,
        "tasks": list(zip(listed, page, strict=True)),
        "has_tasks": bool(every),
        "kept": {"task": search} if search else {},
        "funnel": funnel_chart(board.version),
    }
    return render(request, "board/about.html", context)


@board_page("show", "task")
def task_map(request: HttpRequest, slug: str) -> HttpResponse:
    board = board_of(request, slug)
    kept = {name: text for name in ("show", "task") if (text := request.GET.get(name, "").strip())}
    if not board.has_task_results or not board.rows:
        return render(request, "board/map.html", {"board": board, "kept": kept})
    found, shown = task_maps.find_task_map(board), kept.get("show", "all")
    if shown not in found.groups:
        message = f'The map has no group "{shown}". It has: {", ".join(found.groups)}.'
        raise InvalidInput.because("unknown_group", message, "show")
    groups = found.groups
    if "task" in kept:
        wanted = tasks_matching(board.version, kept["task"])
        groups = {name: [at for at in groups[name] if found.keys[at] in wanted] for name in groups}
    page = page_of(groups[shown], request, TASKS_PER_MAP_PAGE)
    context = overview(found) | {
        "board": board,
        "kept": kept,
        "map": found,
        "sample": len(found.keys) > DRAWN_TASKS and DRAWN_TASKS,
        "has_repeats": any(entry.runs > 1 for entry in found.entries),
        "nearly": round(100 * task_maps.NEARLY),
        "groups": [
            (label, board.query(show=name, task=kept.get("task")), name == shown, len(groups[name]))
            for name, label in task_maps.GROUPS.items()
            if found.groups[name] or name == shown
        ],
        "page": page,
        "task_lines": task_lines(board, found, list(page)),
    }
    return render(request, "board/map.html", context)


@board_page()
def task(request: HttpRequest, slug: str, key: str) -> HttpResponse:
    benchmark = find_benchmark(slug)
    query = replace(BoardQuery.from_parameters(request.GET), track=TaskSet.ALL)
    board = find_board_for_reader(benchmark, query)
    # PostgreSQL refuses even to look for a NUL.
    if "\0" in key:
        raise Http404
    found = board.version.tasks.filter(key=key).first()
    if found is None:
        # A link that names no version may be to a task that a newer one added or dropped.
        last = benchmark.versions.filter(tasks__key=key).last()
        if query.version or last is None:
            raise Http404
        board = find_board(benchmark, replace(query, version=last.label))
        found = get_object_or_404(last.tasks, key=key)
    rows = task_outcomes.rows_on_task(board, found)
    page = page_of(rows, request)
    entries = board.ranking.loader.find([row.entry_id for row in page])
    context: dict[str, Any] = {
        "board": board,
        "task": found,
        "page": page,
        "lines": [(entries[row.entry_id], row) for row in page if row.entry_id in entries],
        "finished": sum(row.full_pass == 100 for row in rows),
        "unheard": board.grader and task_outcomes.unheard_runs(board, found),
        "sees_criteria": access.may_see_criteria(request.user, board.version),
    }
    if context["sees_criteria"]:
        texts = dict(found.criteria.values_list("number", "text"))
        blockers = task_outcomes.blockers(board, found)
        context["blockers"] = [(blocker, texts.get(blocker.number, "")) for blocker in blockers]
    return render(request, "board/task.html", context)


@require_safe
def row_on_task(request: HttpRequest, row_id: UUID, key: str) -> HttpResponse:
    """Leads to the evidence: at once for a row of one run, and through a list for repeats."""
    try:
        found = find_row_or_run(str(row_id), "", request.user)
        entry = found if isinstance(found, Entry) else row_of(found, request.user)
    except InvalidInput as refusal:
        raise Http404 from refusal
    if "\0" in key:
        raise Http404
    of_row = TaskResult.objects.filter(assessment__in=entry.live_assessments(), task__key=key)
    results = list(of_row.order_by("assessment__created_at"))
    if not results:
        raise Http404
    if len(results) == 1:
        return redirect("task-result", results[0].assessment_id, key)
    context = {"entry": entry, "key": key, "results": results}
    return render(request, "board/row_on_task.html", context)


@require_safe
def download_tasks(request: HttpRequest, slug: str) -> StreamingHttpResponse:
    try:
        version = loading.find_version(slug, request.GET.get("version", ""))
    except InvalidInput as refusal:
        raise Http404 from refusal
    if version.contents != BenchmarkVersion.Contents.APPS:
        raise Http404
    response = StreamingHttpResponse(tasks_zip(version), content_type="application/zip")
    response["Content-Disposition"] = content_disposition_header(True, f"{slug}-tasks.zip") or ""
    return response
