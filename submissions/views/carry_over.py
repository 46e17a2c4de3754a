"""Carry runs over to a new benchmark version, and preview the result."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from fullpass_formats.problems import InvalidInput
from leaderboard.models import BenchmarkVersion, Run, User
from leaderboard.publishing import approve
from leaderboard.reviews import flags
from leaderboard.views.guards import maintainers_only
from leaderboard.views.maintain.confirmations import ask, counted, get_or_post, refusals_as_messages
from submissions.regrading import carry_over, previews, regrades
from submissions.views import consequences


@maintainers_only
@get_or_post
def carry_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    with refusals_as_messages(request):
        if request.method == "POST":
            return redirect(carry_over.carry_over(run, cast(User, request.user)))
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
                approve(run, cast(User, request.user))
                published += 1
    messages.success(request, f"Published {counted(published, 'run')} on {chosen}.")
    return redirect("desk")
