"""The queue of runs that wait to be published, the review of one, and the event log."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from grading.evidence import printable
from leaderboard import access
from leaderboard.models import Event, Run, RunStatus, User, Visibility
from leaderboard.reviews import flags, patches
from leaderboard.views.guards import maintainers_only, reason_in, refusals_as_messages
from submissions import publication, review_queue

PATCHES_PER_PAGE = 500
SEARCH_CHARACTERS = 200


@maintainers_only
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    waiting = access.visible_runs(request.user).filter(visibility=Visibility.IN_REVIEW)
    page = Paginator(waiting.order_by("created_at"), 25).get_page(request.GET.get("page"))
    context = {"page": page, "runs": review_queue.describe(list(page))}
    return render(request, "maintain/queue.html", context)


@maintainers_only
@require_safe
def review_run(request: HttpRequest, id: UUID) -> HttpResponse:
    """All that bears on publishing one run: its flags, its patches and its owner's record."""
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    if run.assessment is None or run.status != RunStatus.GRADED:
        messages.info(request, "Only a graded run can be reviewed.")
        return redirect(run)
    (waiting,) = review_queue.describe([run])
    words = printable(request.GET.get("q", ""), SEARCH_CHARACTERS).strip()
    run.assessment.run = run
    submitted = patches.submitted_in(run.assessment, waiting.flags)
    found = patches.search(submitted, words) if words else submitted
    page = Paginator(found, PATCHES_PER_PAGE).get_page(request.GET.get("page"))
    shown = patches.show(list(page), words)
    context = {
        "waiting": waiting,
        "run": run,
        "score": waiting.score,
        "words": words,
        "total": len(submitted),
        "page": page,
        "patches": shown,
        "flagged": [] if words else [patch for patch in shown if patch.submitted.flag],
    }
    return render(request, "maintain/run_review.html", context)


@maintainers_only
@require_POST
def decide(request: HttpRequest, id: UUID) -> HttpResponse:
    run, form = get_object_or_404(Run, id=id), request.POST
    maintainer, reason = cast(User, request.user), reason_in(request)
    with refusals_as_messages(request):
        if "dismiss" in form:
            flags.dismiss(run, maintainer, form.get("dismiss", ""))
            messages.success(request, "The flag is dismissed.")
            return redirect("review-run", run.id)
        if "approve" in form:
            publication.approve(run, maintainer, reason, seen=form.get("seen", ""))
        else:
            publication.decline(run, maintainer, reason)
        messages.success(
            request, f"{run} is {'on the board' if 'approve' in form else 'declined'}."
        )
        return redirect("maintain-queue")
    on_its_screen = "seen" in form or "dismiss" in form
    return redirect("review-run", run.id) if on_its_screen else redirect("maintain-queue")


@maintainers_only
@require_safe
def event_log(request: HttpRequest) -> HttpResponse:
    events = Event.objects.order_by("-id").select_related(
        "actor", "person", "benchmark", "run__model", "run__harness_version__harness"
    )
    page = Paginator(events, 100).get_page(request.GET.get("page"))
    return render(request, "maintain/events.html", {"page": page})
