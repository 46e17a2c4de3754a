"""Start a regrade or a carry-over to a new version, preview it, and apply or discard it."""

import re
from typing import Any, cast
from uuid import UUID

from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.formatting import counted
from leaderboard.models import BenchmarkVersion, Run, User, Visibility
from leaderboard.reviews import flags
from leaderboard.views.guards import ask, get_or_post, maintainers_only, refusals_as_messages
from submissions.jobs.settling import describe_stalls
from submissions.models import Job, Regrade
from submissions.publication import approve
from submissions.regrading import carry_over, previews, regrades
from submissions.views import consequences


@maintainers_only
@get_or_post
def regrade_board(request: HttpRequest, version: int) -> HttpResponse:
    return _start(request, get_object_or_404(BenchmarkVersion, id=version), None)


@maintainers_only
@get_or_post
def regrade_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    return _start(request, run.version, run)


def _start(request: HttpRequest, version: BenchmarkVersion, run: Run | None) -> HttpResponse:
    if regrade := regrades.under_way(version, run):
        messages.info(request, "This regrade is open already. Apply or discard it first.")
        return redirect(regrade)
    if request.method != "POST":
        runs = regrades.runs_to_regrade(version, run)
        return ask(request, consequences.of_regrading(version, runs, run))
    with refusals_as_messages(request):
        return redirect(regrades.start(version, cast(User, request.user), run))
    return redirect(run or "desk")


@maintainers_only
@require_safe
def regrade_page(request: HttpRequest, id: int) -> HttpResponse:
    regrade = get_object_or_404(Regrade, id=id)
    jobs = Job.objects.filter(assessment__regrades=regrade)
    context = {
        "regrade": regrade,
        "drafts": regrade.drafts.select_related(
            "run__model", "run__harness_version__harness", "run__owner"
        ),
        "jobs": dict(jobs.values_list("state").annotate(Count("id"))),
        "stalls": describe_stalls(jobs),
    }
    if regrade.state == Regrade.State.OPEN:
        try:
            context |= _preview(regrade)
        except InvalidInput as refusal:
            context["not_ready"] = str(refusal)
    return render(request, "maintain/regrading/regrade.html", context)


def _preview(regrade: Regrade) -> dict[str, Any]:
    late = regrades.late_runs(regrade)
    return {
        # Counted first, so that a change while this page is made also outdates it.
        "changes_seen": regrades.changes_since_start(regrade),
        "grader": regrades.new_grader(regrade),
        "changes": previews.of_regrade(regrade),
        "corrections": [previews.corrections_in(draft) for draft in regrade.drafts.all()],
        "flagged_tasks": flags.flagged_results().filter(assessment__regrades=regrade).count(),
        "late_runs": late.select_related("model", "harness_version__harness", "owner"),
        "late_cost": consequences.cost_of_grading(late),
    }


@maintainers_only
@get_or_post
def regrade_action(request: HttpRequest, id: int, action: str) -> HttpResponse:
    regrade, actor = get_object_or_404(Regrade, id=id), cast(User, request.user)
    if action not in ("apply", "extend", "retry", "discard"):
        raise Http404
    if request.method != "POST":
        # The regrade's own page says what the others will do.
        is_discard = action == "discard"
        return (
            ask(request, consequences.of_discarding(regrade)) if is_discard else redirect(regrade)
        )
    with refusals_as_messages(request):
        if action == "apply":
            seen = request.POST.get("changes_seen", "0")
            regrades.apply(regrade, actor, int(seen) if re.fullmatch("[0-9]{1,9}", seen) else -1)
        elif action == "extend":
            regrades.add_late_runs(regrade, actor)
        elif action == "retry":
            regrades.retry_stalled(regrade, actor)
        else:
            regrades.discard(regrade, actor)
    return redirect(regrade)


@maintainers_only
@get_or_post
def carry_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    with refusals_as_messages(request):
        if request.method == "POST":
            return redirect(carry_over.carry_with_repeats(run, cast(User, request.user)))
        if problem := carry_over.obstacle(run):
            raise InvalidInput([problem])
        return ask(request, consequences.of_carrying(run.version, Run.objects.filter(id=id), run))
    return redirect(run)


@maintainers_only
@get_or_post
def carry_board(request: HttpRequest, version: int) -> HttpResponse:
    chosen = get_object_or_404(BenchmarkVersion, id=version)
    if request.method != "POST" and not carry_over.version_obstacle(chosen):
        runs = carry_over.published_left_behind(chosen)
        return ask(request, consequences.of_carrying(chosen, runs, None))
    with refusals_as_messages(request):
        carried, refusals = carry_over.carry_over_published(chosen, cast(User, request.user))
        later = " The preview will be on this desk after grading." if carried else ""
        messages.info(request, f"Carried over {counted(carried, 'run')}.{later}")
        for reason in refusals:
            messages.error(request, reason)
    return redirect("desk")


@maintainers_only
@get_or_post
def carried_page(request: HttpRequest, version: int) -> HttpResponse:
    """A POST publishes the runs that the page had listed, and that are still ticked."""
    chosen = get_object_or_404(BenchmarkVersion, id=version)
    waiting = list(carry_over.awaiting_preview().filter(version=chosen).order_by("created_at"))
    if request.method != "POST":
        context = {
            "version": chosen,
            "carried": [previews.carried_score(run) for run in waiting],
            "changes": previews.of_carried(chosen, waiting),
            "flagged": [run.id for run in waiting if flags.open_flags(run)],
            "lacking_grader": regrades.lacking_current_grader(waiting),
        }
        return render(request, "maintain/regrading/carried.html", context)
    published = 0
    for run in waiting:
        if str(run.id) in request.POST.getlist("run"):
            with refusals_as_messages(request):
                # It may have gone up with one of its repeats.
                run.refresh_from_db()
                if not (run.run_by_site and run.visibility == Visibility.PUBLISHED):
                    approve(run, cast(User, request.user))
                published += 1
    messages.success(request, f"Published {counted(published, 'run')} on {chosen}.")
    return redirect("desk")
