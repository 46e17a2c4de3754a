"""The page of one dispute, and the forms that make or withdraw a correction with no review."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from fullpass_formats.grades.verdicts import Verdict
from leaderboard.access import Detail
from leaderboard.events import LONGEST_REASON
from leaderboard.models import Correction, Dispute, TaskResult, User
from leaderboard.results import evidence
from leaderboard.reviews import assignment, corrections, disputes
from leaderboard.views.evidence import findings_of
from leaderboard.views.guards import get_or_post, maintainers_only, refusals_as_messages


@maintainers_only
@get_or_post
def dispute_page(request: HttpRequest, id: UUID) -> HttpResponse:
    """A POST leads to the next verdict of this dispute."""
    dispute = get_object_or_404(Dispute, id=id)
    if request.method == "POST":
        if review := assignment.next_in_dispute(cast(User, request.user), dispute):
            return redirect(review)
        messages.info(request, "No criterion of this task is left to review.")
        return redirect(dispute)
    result = disputes.disputed_result(dispute)
    context = {
        "dispute": dispute,
        "result": result,
        "outcome": disputes.outcome_now(dispute).label,
        "max_reason": LONGEST_REASON,
    }
    return render(request, "maintain/reviews/dispute.html", context)


@maintainers_only
@require_POST
def close_dispute(request: HttpRequest, id: UUID) -> HttpResponse:
    dispute = get_object_or_404(Dispute, id=id)
    with refusals_as_messages(request):
        disputes.close(dispute, cast(User, request.user), request.POST.get("answer", ""))
        messages.success(request, f"The dispute is closed. {dispute.get_state_display()}.")
        return redirect("review")
    return redirect(dispute)


@maintainers_only
@get_or_post
def correct_verdict(request: HttpRequest, id: int, number: int) -> HttpResponse:
    asked_for = get_object_or_404(TaskResult, id=id)
    if not 1 <= number <= len(asked_for.verdicts):
        raise Http404
    form = request.POST
    if request.method == "POST":
        with refusals_as_messages(request):
            corrected = corrections.correct_verdict(
                asked_for,
                number,
                form.get("verdict", ""),
                form.get("reason", ""),
                cast(User, request.user),
                seen=form.get("seen", ""),
            )
            messages.success(request, "The verdict is corrected.")
            return redirect("task-result", corrected.id, asked_for.task.key)
    result = corrections.live_copy(asked_for) or asked_for
    shown = evidence.show(result, Detail.CRITERIA)
    criterion = shown.criteria[number - 1]
    context = {
        "assessment": result.assessment,
        "task": result.task,
        "criterion": criterion,
        "findings": findings_of(criterion, shown),
        "is_correctable": corrections.is_correctable(result),
        "standing": corrections.corrections_of(result, number),
        "other_verdicts": [verdict.value for verdict in Verdict if verdict != criterion.verdict],
        "reason": form.get("reason", ""),
        "max_reason": LONGEST_REASON,
    }
    status = 400 if request.method == "POST" else 200
    return render(request, "maintain/reviews/correct.html", context, status=status)


@maintainers_only
@require_POST
def decide_correction(request: HttpRequest, id: int) -> HttpResponse:
    """Restore a correction that was dropped, or withdraw one."""
    correction, restores = Correction.objects.filter(id=id).first(), "restore" in request.POST
    if correction is None:
        messages.error(request, "This correction was withdrawn or replaced meanwhile.")
        return redirect("desk")
    back = "desk" if correction.dropped_from.exists() else correction.run.get_absolute_url()
    with refusals_as_messages(request):
        decide = corrections.restore if restores else corrections.withdraw
        decide(correction, cast(User, request.user))
        messages.success(request, f"The correction is {'restored' if restores else 'withdrawn'}.")
    return redirect(back)
