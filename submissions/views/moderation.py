"""The queue of runs that wait to be published, and the event log."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from fullpass_formats.problems import InvalidInput
from grading.evidence import printable
from leaderboard import access, publishing
from leaderboard.events import Tag
from leaderboard.models import Event, Run, User, Visibility
from leaderboard.results.assessments import overall_score
from leaderboard.views.guards import maintainers_only
from submissions.regrading.lineage import lineage_of
from submissions.regrading.regrades import missing_grader

REASON_CHARACTERS = 2000


@maintainers_only
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    waiting = access.visible_runs(request.user).filter(visibility=Visibility.IN_REVIEW)
    page = Paginator(waiting.order_by("created_at"), 25).get_page(request.GET.get("page"))
    runs = [
        (
            run,
            overall_score(run.assessment),
            _flags(run),
            missing_grader(run),
        )
        for run in page
    ]
    return render(request, "maintain/queue.html", {"page": page, "runs": runs})


def _flags(run: Run) -> list[str]:
    """A run that was carried over is not validated again, so its origin's flags count."""
    flags = Event.objects.filter(run__in=lineage_of(run), tag=Tag.RUN_FLAGGED)
    return list(dict.fromkeys(flags.values_list("reason", flat=True)))


@maintainers_only
@require_POST
def decide(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    reason = printable(request.POST.get("reason", ""), REASON_CHARACTERS).strip()
    decision = publishing.approve if "approve" in request.POST else publishing.decline
    try:
        decision(run, cast(User, request.user), reason)
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"{run} is {run.get_visibility_display().lower()}.")
    return redirect("maintain-queue")


@maintainers_only
@require_safe
def event_log(request: HttpRequest) -> HttpResponse:
    events = Event.objects.order_by("-id").select_related(
        "actor", "benchmark", "run__model", "run__harness_version__harness"
    )
    page = Paginator(events, 100).get_page(request.GET.get("page"))
    return render(request, "maintain/events.html", {"page": page})
