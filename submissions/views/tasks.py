"""One task's result, evidence and timeline, as far as the viewer may see them."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.grades.results import (
    AFTER_SCREENSHOT,
    BEFORE_SCREENSHOT,
    BUILD_LOG,
    TAMPER_CHECK,
    TEST_OUTPUT,
)
from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.timeline import Step, timeline_page
from fullpass_formats.problems import InvalidInput
from leaderboard import access, blobs
from leaderboard.benchmarks.task_settings import task_settings
from leaderboard.models import Provenance, Task, TaskResult
from leaderboard.results import evidence
from leaderboard.results.effort import effort_of
from leaderboard.results.evidence import shown_tests
from leaderboard.reviews import corrections, disputes
from leaderboard.views.evidence import excerpt, file_response, findings_of, lost_pass
from submissions.uploads import parts

CAUSES = {
    "model": "the model",
    "environment": "the environment",
    "both": "both the model and the environment",
    "starting_app": "the starting app",
}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def task_page(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    """A POST disputes the task's grade."""
    result, detail = find_result(request, id, key)
    if request.method != "POST":
        return render(request, "submissions/task.html", _context(request.user, result, detail))
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    assessment, reason = result.assessment, request.POST.get("reason", "")
    try:
        disputes.open_dispute(assessment.run, request.user, key, reason, assessment)
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        context = _context(request.user, result, detail) | {"reason": reason}
        return render(request, "submissions/task.html", context, status=400)
    messages.success(request, "Your dispute is in the maintainers' queue.")
    return redirect("task-result", id, key)


@never_cache
@require_safe
def evidence_file(request: HttpRequest, id: UUID, key: str, observation: str) -> FileResponse:
    shown = _shown_to(request.user, *find_result(request, id, key))
    if observation not in shown.observations:
        raise Http404
    kind = shown.observations[observation].kind
    return file_response(shown.files[observation], kind, observation)


def find_result(request: HttpRequest, id: UUID, key: str) -> tuple[TaskResult, access.Detail]:
    assessment = get_object_or_404(access.visible_assessments(request.user), id=id)
    result = get_object_or_404(assessment.results.select_related("task"), task__key=key)
    return result, access.detail_for(request.user, assessment.run)


def _shown_to(
    viewer: access.Viewer, result: TaskResult, detail: access.Detail
) -> evidence.ShownEvidence:
    is_owner = access.is_owner(viewer, result.assessment.run)
    return evidence.show(
        result, detail, to_maintainer=access.is_maintainer(viewer), to_owner=is_owner
    )


def _has_other_data(task: Task) -> bool:
    """Whether the second pass ran on the task's alternative data, and not on the same app."""
    return bool(task.tree) and any(path.startswith("flip/") for path in blobs.read_tree(task.tree))


def _has_tests(task: Task) -> bool:
    return task.is_harbor or bool(task.tree and task_settings(task).tests)


def _context(viewer: access.Viewer, result: TaskResult, detail: access.Detail) -> dict[str, Any]:
    run = result.assessment.run
    shown = _shown_to(viewer, result, detail)
    observations = shown.observations
    diff = next((o for o in observations.values() if o.kind == "diff"), None)
    solution = run.solutions.filter(task=result.task).first()
    return {
        "run": run,
        "assessment": result.assessment,
        "corrected_by": corrections.latest_correction(result.assessment),
        "task": result.task,
        "result": result,
        "effort": effort_of(solution),
        "may_read_log": bool(solution and solution.log) and access.may_read_log(viewer, run),
        "cause": CAUSES.get(result.attribution),
        "shown": shown,
        "sees_request": detail >= access.Detail.OWN_APP,
        "criteria_hidden": detail < access.Detail.CRITERIA,
        "criteria": [
            (criterion, findings_of(criterion, shown), lost_pass(criterion, shown))
            for criterion in shown.criteria
        ],
        "is_imported": result.assessment.provenance != Provenance.GRADED,
        "has_other_data": bool(result.overturned) and _has_other_data(result.task),
        "has_tests": _has_tests(result.task),
        # A template would take a reward named "items" for the dictionary's own.
        "rewards": list(shown.rewards.items()),
        "tests": shown_tests(shown),
        "screenshots": [
            (title, observations[name])
            for title, name in (("Before", BEFORE_SCREENSHOT), ("After", AFTER_SCREENSHOT))
            if name in observations
        ],
        "excerpts": [
            (o, excerpt(shown.files[o.id], o.kind))
            for o in (diff, *map(observations.get, (BUILD_LOG, TEST_OUTPUT, TAMPER_CHECK)))
            if o
        ],
        "disputes": run.disputes.filter(task=result.task) if access.may_change(viewer, run) else [],
        "may_correct": access.is_maintainer(viewer) and corrections.is_correctable(result),
        "may_dispute": disputes.may_dispute(viewer, result),
        "max_disputes": disputes.MAX_PER_RUN,
        "max_reason": corrections.MAX_CHARACTERS,
    }


_PAGE_DIGITS = 6


@never_cache
@require_safe
def timeline(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    result, detail = find_result(request, id, key)
    run = result.assessment.run
    if not access.may_read_log(request.user, run):
        raise Http404
    solution = get_object_or_404(run.solutions.exclude(log=""), task=result.task)
    asked = request.GET.get("page", "1")
    if not asked.isdecimal() or len(asked) > _PAGE_DIGITS or (page := int(asked)) < 1:
        raise Http404
    steps: list[Step] = []
    has_next, problems = False, []
    with blobs.open_blob(solution.log) as log:
        try:
            steps, has_next = timeline_page(read_events(log, "logs", parts.limits()), page)
        except InvalidInput as refusal:
            problems = refusal.problems
    if page > 1 and not steps:
        raise Http404
    is_owner = access.is_owner(request.user, run)
    shown = evidence.show(result, detail, to_owner=is_owner)
    mask = evidence.mask_of(result, to_owner=is_owner)
    context = {
        "run": run,
        "assessment": result.assessment,
        "task": result.task,
        "result": result,
        "criteria": shown.criteria,
        "message": shown.message,
        "effort": effort_of(solution),
        "steps": [replace(step, title=mask(step.title), text=mask(step.text)) for step in steps],
        "problems": problems,
        "page": page,
        "has_next": has_next,
    }
    return render(request, "submissions/timeline.html", context)
