"""A run's page, for its current assessment or another, and the buttons on it."""

from dataclasses import replace
from typing import Any, cast
from uuid import UUID

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fullpass_formats.grades.verdicts import decode
from leaderboard import access
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import Assessment, Run, TaskResult, User
from leaderboard.results.lineage import lineage_of
from leaderboard.views.guards import (
    Confirmation,
    ask,
    get_or_post,
    maintainers_only,
    reason_in,
    refusals_as_messages,
)
from submissions import actions, timelines
from submissions.jobs import judges
from submissions.launches import launching
from submissions.models import Job
from submissions.progress import (
    arriving_runs,
    overturned_in,
    summary_of,
    task_progress,
    tasks_of,
    unfinished_by_cause,
)
from submissions.regrading import carry_over, regrades, stalled_runs
from submissions.uploads import parts
from submissions.uploads.intake import REPEAT
from submissions.views import consequences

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


@never_cache
@get_or_post
def run_action(request: HttpRequest, id: UUID, action: str) -> HttpResponse:
    """A GET asks first, where the action cannot be undone."""
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    if action not in actions.ACTIONS:
        raise Http404
    actions.check_allowed(run, action, request.user)
    from_list = "my-runs" in (request.POST.get("back"), request.GET.get("back"))
    back = reverse("my-runs") if from_list else run.get_absolute_url()
    if request.method == "POST":
        with refusals_as_messages(request):
            actions.act_on_page(run, action, cast(User, request.user), reason_in(request))
    elif action in ("withdraw", "cancel") and action in actions.offered(run, request.user):
        asked = (
            consequences.of_cancelling(run)
            if action == "cancel"
            else consequences.of_withdrawing(run, request.user)
        )
        return ask(
            request, replace(asked, back=back, hidden={"back": "my-runs"} if from_list else {})
        )
    elif action == "publish-timelines" and timelines.may_publish(run, request.user):
        return ask(request, _publishing_timelines(back))
    return redirect(back)


def _publishing_timelines(back: str) -> Confirmation:
    effects = [
        "While the run is public, everyone can read its logs: prompts, follow-up messages, "
        "commands and what they printed.",
        "What looks like a key or a password is masked. A secret with no known shape is not, so "
        "read the timelines first. Each has a link that shows it as others would see it.",
        "You can hide them again, but not take back what was read meanwhile.",
    ]
    return Confirmation("Publish this run's timelines?", effects, "Publish timelines", back)


def _page(request: HttpRequest, run: Run, assessment: Assessment | None) -> HttpResponse:
    """With `?fragment`, only the part that changes while the run is graded."""
    context = _progress(request, run, assessment)
    if "fragment" in request.GET:
        return render(request, "submissions/run/progress.html", context)
    context["actions"] = actions.offered(run, request.user)
    context["may_publish_timelines"] = timelines.may_publish(run, request.user)
    context["has_public_timelines"] = access.has_public_timelines(run)
    context["assessments"] = (
        access.visible_assessments(request.user).filter(run=run).order_by("-created_at")
    )
    if access.may_change(request.user, run):
        context["lacks_current_grader"] = bool(regrades.lacking_current_grader([run]))
        context["repeat"] = REPEAT.message if "repeat" in request.GET else ""
    if assessment and access.is_maintainer(request.user):
        context["tokens"] = judges.tokens_by_stage(assessment)
        context |= _remedies(run)
    return render(request, "submissions/run.html", context)


def _remedies(run: Run) -> dict[str, Any]:
    return {
        "may_carry": carry_over.may_carry(run),
        "carry_obstacle": carry_over.obstacle(run) if carry_over.is_left_behind(run) else None,
        "awaits_preview": carry_over.awaiting_preview().filter(id=run.id).exists(),
        "may_zero": not stalled_runs.zeroing_obstacle(run),
    }


def _progress(request: HttpRequest, run: Run, assessment: Assessment | None) -> dict[str, Any]:
    viewer, overturned = request.user, overturned_in(assessment)
    page = Paginator(tasks_of(assessment), TASKS_PER_PAGE).get_page(request.GET.get("page"))
    tasks = task_progress(assessment, page)
    detail = access.detail_for(viewer, run)
    with_marks = detail == access.Detail.CRITERIA
    stalled = run.jobs.filter(stalled=True, state__in=Job.UNFINISHED).select_related("task")
    relatives = access.visible_runs(viewer).filter(id__in=lineage_of(run)).order_by("created_at")
    again = f"{reverse('submit')}?again={run.id}"
    return {
        "run": run,
        "predecessor": relatives.filter(created_at__lt=run.created_at).last(),
        "successor": relatives.filter(created_at__gt=run.created_at).last(),
        "causes": [error["code"] for error in run.errors],
        "assessment": assessment,
        "tasks": [(t, _marks(t.result) if t.result and with_marks else []) for t in tasks],
        "page": page,
        "unfinished": unfinished_by_cause(assessment),
        "summary": summary_of(run),
        "done": assessment.results.count() if assessment else 0,
        "launch": launching.launch_of(run) if access.may_change(viewer, run) else None,
        "is_insider": access.may_change(viewer, run),
        "unfinished_upload": parts.progress_of(run),
        "submit_again": again if access.is_owner(viewer, run) else "",
        "refutation_ran": overturned is not None,
        "overturned": overturned,
        "with_marks": with_marks,
        "sees_changes": detail >= access.Detail.OWN_APP,
        "waits_for_retry": stalled.filter(due_at=None).exists,
        "stalled_jobs": stalled if access.is_maintainer(viewer) else [],
    }


def _marks(result: TaskResult) -> list[tuple[str, str, bool]]:
    """Each criterion's first and final verdict, and whether the refutation lowered it."""
    first = decode(result.first_verdicts or result.verdicts)
    refuted = decode(result.grader_verdicts or result.verdicts)
    steps = zip(first, refuted, decode(result.verdicts), strict=True)
    return [(before, final, before != after) for before, after, final in steps]


@maintainers_only
@get_or_post
def refund_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    if request.method != "POST":
        return ask(request, consequences.of_refunding(run))
    with refusals_as_messages(request):
        stalled_runs.cancel_and_refund(run, cast(User, request.user))
    return redirect(run)


@maintainers_only
@require_POST
def zero_stalled_tasks(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    with refusals_as_messages(request):
        stalled_runs.zero_stalled_tasks(run, cast(User, request.user), reason_in(request))
    return redirect(run)


@never_cache
@require_safe
def board_progress(request: HttpRequest, slug: str) -> JsonResponse:
    return JsonResponse(vars(arriving_runs(find_version(slug, request.GET.get("version", "")))))
