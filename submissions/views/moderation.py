"""The queue of runs that wait to be published, and the event log."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from leaderboard import access, publishing
from leaderboard.models import Event, Run, User, Visibility
from leaderboard.views.guards import maintainers_only
from leaderboard.views.maintain.confirmations import reason_in, refusals_as_messages
from submissions import publication, review_queue


@maintainers_only
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    waiting = access.visible_runs(request.user).filter(visibility=Visibility.IN_REVIEW)
    page = Paginator(waiting.order_by("created_at"), 25).get_page(request.GET.get("page"))
    context = {"page": page, "runs": review_queue.describe(list(page))}
    return render(request, "maintain/queue.html", context)


@maintainers_only
@require_POST
def decide(request: HttpRequest, id: UUID) -> HttpResponse:
    run, approves = get_object_or_404(Run, id=id), "approve" in request.POST
    with refusals_as_messages(request):
        decision = publication.approve if approves else publishing.decline
        decision(run, cast(User, request.user), reason_in(request))
        messages.success(request, f"{run} is {'on the board' if approves else 'declined'}.")
    return redirect("maintain-queue")


@maintainers_only
@require_safe
def event_log(request: HttpRequest) -> HttpResponse:
    events = Event.objects.order_by("-id").select_related(
        "actor", "person", "benchmark", "run__model", "run__harness_version__harness"
    )
    page = Paginator(events, 100).get_page(request.GET.get("page"))
    return render(request, "maintain/events.html", {"page": page})
