"""The maintainers' desk: what needs them, and regrades."""

from typing import cast

from django.contrib import messages
from django.db.models import Count, F
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from fullpass_formats.problems import InvalidInput
from grading.evidence import printable
from leaderboard import access
from leaderboard.models import BenchmarkVersion, RunStatus, User
from leaderboard.views.guards import maintainers_only
from submissions.jobs.missing_workers import unattended_queues
from submissions.jobs.settling import describe_stalls
from submissions.models import Job, Regrade
from submissions.regrading import carry_over, regrades, stalled_runs
from submissions.views.moderation import REASON_CHARACTERS

LISTED = 50


@maintainers_only
@require_safe
def desk(request: HttpRequest) -> HttpResponse:
    runs = access.visible_runs(request.user).order_by("-created_at")
    earlier = BenchmarkVersion.objects.exclude(benchmark__current_version=F("id"))
    context = {
        "unattended": unattended_queues(Job.objects.all()),
        "stalled": [
            (run, carry_over.may_carry(run))
            for run in runs.filter(status=RunStatus.STALLED)[:LISTED]
        ],
        "left_behind": [
            (version, count, carry_over.version_obstacle(version))
            for version in earlier.select_related("benchmark__current_version")
            if (count := carry_over.published_left_behind(version).count())
        ],
        "flagged": runs.filter(assessment__results__addresses_judge=True).distinct()[:LISTED],
        "regrades": Regrade.objects.select_related("version__benchmark").order_by("-id")[:LISTED],
        "versions": BenchmarkVersion.objects.filter(current_grader__isnull=False).select_related(
            "benchmark", "current_grader"
        ),
    }
    return render(request, "maintain/desk.html", context)


@maintainers_only
@require_POST
def start_regrade(request: HttpRequest, version: int) -> HttpResponse:
    try:
        chosen = get_object_or_404(BenchmarkVersion, id=version)
        return redirect(regrades.start(chosen, cast(User, request.user)))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        return redirect("desk")


@maintainers_only
@require_POST
def start_run_regrade(request: HttpRequest, id: str) -> HttpResponse:
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    try:
        return redirect(regrades.start(run.version, cast(User, request.user), run))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        return redirect(run)


@maintainers_only
@require_POST
def zero_stalled_tasks(request: HttpRequest, id: str) -> HttpResponse:
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    reason = printable(request.POST.get("reason", ""), REASON_CHARACTERS).strip()
    try:
        stalled_runs.zero_stalled_tasks(run, cast(User, request.user), reason)
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    return redirect(run)


@maintainers_only
@require_safe
def regrade_page(request: HttpRequest, id: int) -> HttpResponse:
    regrade = get_object_or_404(Regrade, id=id)
    jobs = Job.objects.filter(assessment__regrades=regrade)
    context = {
        "regrade": regrade,
        "drafts": regrade.drafts.select_related("run__model", "run__harness_version__harness"),
        "jobs": dict(jobs.values_list("state").annotate(Count("id"))),
        "stalls": describe_stalls(jobs),
    }
    if regrade.state == Regrade.State.OPEN:
        try:
            context |= {
                "grader": regrades.new_grader(regrade),
                "changes": regrades.preview(regrade),
            }
        except InvalidInput as refusal:
            context["not_ready"] = str(refusal)
    return render(request, "maintain/regrade.html", context)


@maintainers_only
@require_POST
def close_regrade(request: HttpRequest, id: int, action: str) -> HttpResponse:
    regrade = get_object_or_404(Regrade, id=id)
    close = {"apply": regrades.apply, "discard": regrades.discard}.get(action)
    if close is None:
        raise Http404
    try:
        close(regrade, cast(User, request.user))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    return redirect(regrade)
