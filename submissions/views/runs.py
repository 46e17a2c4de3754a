"""A run's page, for its current assessment or another, and the buttons on it."""

from typing import Any, cast
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fullpass_formats.grades.verdicts import decode
from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.models import Assessment, Run, TaskResult, User
from submissions import actions
from submissions.jobs import judges
from submissions.jobs.missing_workers import warnings_of
from submissions.models import Job
from submissions.progress import overturned_in, queue_place, task_progress, tasks_of
from submissions.regrading import carry_over, regrades, stalled_runs
from submissions.regrading.lineage import lineage_of

TASKS_PER_PAGE = 300


@never_cache
@require_safe
def run_page(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    return _page(request, run, run.assessment)


@never_cache
@require_safe
def assessment_page(request: HttpRequest, id: UUID) -> HttpResponse:
    assessment = get_object_or_404(access.visible_assessments(request.user), id=id)
    return _page(request, assessment.run, assessment)


@require_POST
def run_action(request: HttpRequest, id: UUID, action: str) -> HttpResponse:
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    if action not in actions.ACTIONS:
        raise Http404
    try:
        actions.act(run, action, cast(User, request.user))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    return redirect("my-runs" if request.POST.get("back") == "my-runs" else run)


def _page(request: HttpRequest, run: Run, assessment: Assessment | None) -> HttpResponse:
    """With `?fragment`, only the part that changes while the run is graded."""
    context = _progress(request, run, assessment)
    if "fragment" in request.GET:
        return render(request, "submissions/run_progress.html", context)
    context["actions"] = actions.offered(run, request.user)
    context["assessments"] = (
        access.visible_assessments(request.user).filter(run=run).order_by("-created_at")
    )
    if access.may_change(request.user, run):
        context["missing_grader"] = regrades.missing_grader(run)
    if assessment and access.is_maintainer(request.user):
        context["tokens"] = judges.tokens_by_stage(assessment)
        context |= _remedies(run)
    return render(request, "submissions/run.html", context)


def _remedies(run: Run) -> dict[str, Any]:
    return {
        "may_carry": carry_over.may_carry(run),
        "carry_obstacle": carry_over.obstacle(run) if carry_over.is_left_behind(run) else None,
        "may_blame_app": not stalled_runs.zeroing_obstacle(run),
    }


def _progress(request: HttpRequest, run: Run, assessment: Assessment | None) -> dict[str, Any]:
    viewer, overturned = request.user, overturned_in(assessment)
    page = Paginator(tasks_of(assessment), TASKS_PER_PAGE).get_page(request.GET.get("page"))
    tasks = task_progress(assessment, page)
    with_marks = access.detail_for(viewer, run) == access.Detail.CRITERIA
    stalled = run.jobs.filter(stalled=True, state__in=Job.UNFINISHED).select_related("task")
    relatives = access.visible_runs(viewer).filter(id__in=lineage_of(run)).order_by("created_at")
    return {
        "run": run,
        "predecessor": relatives.filter(created_at__lt=run.created_at).last(),
        "successor": relatives.filter(created_at__gt=run.created_at).last(),
        "causes": [error["code"] for error in run.errors],
        "assessment": assessment,
        "tasks": [(t, _marks(t.result) if t.result and with_marks else []) for t in tasks],
        "page": page,
        "done": assessment.results.count() if assessment else 0,
        "warnings": warnings_of(run),
        "queue_place": queue_place(run),
        "refutation_ran": overturned is not None,
        "overturned": overturned,
        "with_marks": with_marks,
        "stalled_jobs": stalled if access.is_maintainer(viewer) else [],
    }


def _marks(result: TaskResult) -> list[tuple[str, str, bool]]:
    """Each criterion's first and final verdict, and whether the refutation lowered it."""
    first = decode(result.first_verdicts or result.verdicts)
    refuted = decode(result.grader_verdicts or result.verdicts)
    steps = zip(first, refuted, decode(result.verdicts), strict=True)
    return [(before, final, before != after) for before, after, final in steps]
