"""The review queue, and the page on which a maintainer reviews one verdict."""

from typing import Any, cast
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.problems import InvalidInput
from leaderboard.access import Detail
from leaderboard.events import LONGEST_REASON
from leaderboard.models import Grader, Review, User
from leaderboard.results import evidence
from leaderboard.reviews import assignment, corrections
from leaderboard.reviews.review_evidence import attachments, evidence_for_review
from leaderboard.views.evidence import attachment_response, excerpt, file_response, findings_of
from leaderboard.views.guards import maintainers_only

RECENT_REVIEWS = 20


@maintainers_only
@require_http_methods(["GET", "HEAD", "POST"])
def queue(request: HttpRequest) -> HttpResponse:
    """A POST leads to the next verdict."""
    reviewer = cast(User, request.user)
    slug = request.POST.get("grader") or request.GET.get("grader")
    graders = {grader.slug: grader for grader in Grader.objects.order_by("id")}
    if slug and slug not in graders:
        raise Http404
    grader = graders[slug] if slug else None
    if request.method == "POST":
        if review := assignment.next_review(reviewer, grader):
            return redirect(review.get_absolute_url() + (f"?grader={slug}" if grader else ""))
        messages.info(request, "No verdict is left to review. More come as runs are graded.")
    context = {
        "graders": graders.values(),
        "chosen": grader,
        "disputes": assignment.waiting_disputes().select_related("task"),
        "recent": reviewer.reviews.select_related("result__task").reverse()[:RECENT_REVIEWS],
    }
    return render(request, "maintain/reviews/queue.html", context)


@maintainers_only
@require_http_methods(["GET", "HEAD", "POST"])
def verdict_page(request: HttpRequest, id: UUID) -> HttpResponse:
    """A POST gives the reviewer's answer or, after that, a correction."""
    review = _own_review(request, id)
    if request.method != "POST":
        return render(request, "maintain/reviews/review.html", _context(review))
    form = request.POST
    try:
        if "seen" in form:
            verdict, reason = form.get("verdict", ""), form.get("reason", "")
            corrections.correct(review, verdict, reason, seen=form.get("seen", ""))
            messages.success(request, "The verdict is corrected.")
        else:
            assignment.answer(review, form.get("answer", ""))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        context = _context(review) | {"reason": form.get("reason", "")}
        return render(request, "maintain/reviews/review.html", context, status=400)
    return redirect(request.get_full_path())


@maintainers_only
@require_safe
def exhibit_file(request: HttpRequest, id: UUID, position: int) -> HttpResponse:
    review = _own_review(request, id)
    for exhibit in evidence_for_review(
        evidence.show(review.result, Detail.CRITERIA), review.number, blind=True
    ):
        if exhibit.position == position:
            response = file_response(exhibit.blob, exhibit.kind, f"evidence-{position}")
            # The guard passes a streaming response through like any other.
            return cast(HttpResponse, response)
    raise Http404


@maintainers_only
@require_safe
def attachment_file(request: HttpRequest, id: UUID, position: int) -> HttpResponse:
    for attachment in attachments(_own_review(request, id).result.task):
        if attachment.position == position:
            return cast(HttpResponse, attachment_response(attachment))
    raise Http404


def _own_review(request: HttpRequest, id: UUID) -> Review:
    return get_object_or_404(Review, id=id, reviewer=request.user)


def _context(review: Review) -> dict[str, Any]:
    live = corrections.live_copy(review.result)
    result = live or review.result
    shown = evidence.show(result, Detail.CRITERIA)
    criterion = shown.criteria[review.number - 1]
    found = evidence_for_review(shown, review.number, blind=not review.answer)
    context = {
        "review": review,
        "task": result.task,
        "attachments": attachments(result.task),
        "criterion_text": criterion.text,
        "criterion_count": len(shown.criteria),
        "dropped": shown.dropped,
        "answers": Review.Answer.choices,
        "screenshots": [e for e in found if e.kind == "screenshot"],
        "texts": [(e, excerpt(e.blob, e.kind)) for e in found if e.kind != "screenshot"],
    }
    if not review.answer:
        return context
    return context | {
        "assessment": result.assessment,
        "criterion": criterion,
        "findings": findings_of(criterion, shown),
        "is_live": live is not None,
        "other_verdicts": [verdict.value for verdict in Verdict if verdict != criterion.verdict],
        "max_reason": LONGEST_REASON,
    }
