"""Deal verdicts to a maintainer, disputed ones first, and take one answer to each."""

import random
from collections import defaultdict

from django.db import transaction
from django.db.models import BigIntegerField, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput
from leaderboard.locks import lock_person
from leaderboard.models import Dispute, Grader, Provenance, Review, TaskResult, User

# Verdicts from a rule, such as "the build failed", hold no judgement to review.
_JUDGED_SOURCES = "CM"
_ORIGINAL_ID = Coalesce("original", "id", output_field=BigIntegerField())


def reviewable_results() -> QuerySet[TaskResult]:
    return TaskResult.objects.filter(
        assessment__is_live=True, assessment__provenance=Provenance.GRADED, outcome=Outcome.GRADED
    ).exclude(evidence="")


@transaction.atomic
def deal(reviewer: User, grader: Grader | None = None) -> Review | None:
    """The same verdict until it is answered, so that hard ones stay in the sample."""
    # Makes a double click wait for the first, and then find its review.
    lock_person(reviewer)
    unanswered = reviewer.reviews.filter(answer="").filter(
        Q(dispute=None) | Q(dispute__state=Dispute.State.OPEN)
    )
    results = reviewable_results().filter(assessment__evidence_dropped_at=None)
    disputes = Dispute.objects.filter(state=Dispute.State.OPEN)
    if grader:
        unanswered = unanswered.filter(result__assessment__grader=grader)
        results = results.filter(assessment__grader=grader)
        disputes = disputes.filter(grader=grader)
    return unanswered.first() or _disputed(reviewer, disputes) or _sampled(reviewer, results)


def _disputed(reviewer: User, disputes: QuerySet[Dispute]) -> Review | None:
    """Every criterion in turn: dealing only those that lost credit would give the verdict away."""
    for dispute in disputes:
        live = reviewable_results().filter(
            assessment__run=dispute.run_id,
            assessment__grader=dispute.grader_id,
            task=dispute.task_id,
        )
        if (result := live.first()) is None:
            continue
        original = result.original_id or result.id
        answered = {r.number for r in dispute.reviews.filter(result=original).exclude(answer="")}
        if left := set(range(1, len(result.verdicts) + 1)) - answered:
            return reviewer.reviews.create(result_id=original, number=min(left), dispute=dispute)
    return None


def _sampled(reviewer: User, results: QuerySet[TaskResult]) -> Review | None:
    """Each verdict is as likely as any other, but for those sampled or shown to them before."""
    taken = defaultdict(set)
    earlier = Review.objects.filter(Q(dispute=None) | Q(reviewer=reviewer))
    for original, number in earlier.values_list("result", "number"):
        taken[original].add(number)
    candidates = [
        (original, number)
        for original, sources in results.values_list(_ORIGINAL_ID, "sources")
        for number, source in enumerate(sources, start=1)
        if source in _JUDGED_SOURCES and number not in taken.get(original, ())
    ]
    if not candidates:
        return None
    original, number = random.SystemRandom().choice(candidates)
    return reviewer.reviews.create(result_id=original, number=number)


def answer(review: Review, given: str) -> None:
    if given not in Review.Answer.values:
        raise InvalidInput.because("invalid_answer", "Choose one of the four answers.")
    Review.objects.filter(id=review.id, answer="").update(answer=given, answered_at=Now())
    review.refresh_from_db()
    if review.answer != given:
        message = "You have seen the grader's verdict, so your answer cannot be changed."
        raise InvalidInput.because("already_answered", message)
