"""Assign verdicts to a maintainer, disputed ones first, and take one answer to each."""

import random

from django.db import transaction
from django.db.models import BigIntegerField, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Now

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput
from leaderboard.locks import lock_person
from leaderboard.models import Assessment, Dispute, Grader, Provenance, Review, TaskResult, User

RUNS_PER_DRAW = 10
# Verdicts from a rule, such as "the build failed", hold no judgement to review.
_JUDGED_SOURCES = "CM"
_ORIGINAL_ID = Coalesce("original", "id", output_field=BigIntegerField())


def reviewable_results() -> QuerySet[TaskResult]:
    return TaskResult.objects.filter(
        assessment__is_live=True, assessment__provenance=Provenance.GRADED, outcome=Outcome.GRADED
    ).exclude(evidence="")


def waiting_disputes() -> QuerySet[Dispute]:
    """A suspended account's disputes stay open, and come back if the account is restored."""
    return Dispute.objects.filter(state=Dispute.State.OPEN, run__owner__suspended_at=None)


@transaction.atomic
def next_review(reviewer: User, grader: Grader | None = None) -> Review | None:
    """The same verdict until it is answered, so that hard ones stay in the sample."""
    # A double click waits here for the first click, and then finds its review.
    lock_person(reviewer)
    unanswered = reviewer.reviews.filter(answer="").filter(
        Q(dispute=None) | Q(dispute__in=waiting_disputes())
    )
    assessments = Assessment.objects.filter(
        is_live=True, provenance=Provenance.GRADED, evidence_dropped_at=None
    )
    disputes = waiting_disputes()
    if grader:
        unanswered = unanswered.filter(result__assessment__grader=grader)
        assessments = assessments.filter(grader=grader)
        disputes = disputes.filter(grader=grader)
    return unanswered.first() or _disputed(reviewer, disputes) or _sampled(reviewer, assessments)


@transaction.atomic
def next_in_dispute(reviewer: User, dispute: Dispute) -> Review | None:
    lock_person(reviewer)
    unanswered = reviewer.reviews.filter(answer="", dispute=dispute)
    return unanswered.first() or _disputed(reviewer, Dispute.objects.filter(id=dispute.id))


def _disputed(reviewer: User, disputes: QuerySet[Dispute]) -> Review | None:
    """Every criterion in turn: offering only those that lost credit would reveal the verdict."""
    disputes = disputes.filter(state=Dispute.State.OPEN)
    live = reviewable_results().filter(
        assessment__run=OuterRef("run"),
        assessment__grader=OuterRef("grader"),
        task=OuterRef("task"),
    )
    disputed = disputes.annotate(
        original=Subquery(live.values_list(_ORIGINAL_ID)),
        letters=Subquery(live.values("verdicts")),
    )
    earlier = Review.objects.filter(dispute__in=disputes).exclude(answer="")
    answered = set(earlier.values_list("dispute", "result", "number"))
    for dispute, original, letters in disputed.values_list("id", "original", "letters"):
        for number in range(1, len(letters or "") + 1):
            if (dispute, original, number) not in answered:
                return reviewer.reviews.create(
                    result_id=original, number=number, dispute_id=dispute
                )
    return None


def _sampled(reviewer: User, assessments: QuerySet[Assessment]) -> Review | None:
    """Draws a few runs, then one of their verdicts that was not sampled or shown to them before."""
    chance = random.SystemRandom()
    ids = list(assessments.values_list("id", flat=True))
    chance.shuffle(ids)
    for start in range(0, len(ids), RUNS_PER_DRAW):
        results = reviewable_results().filter(assessment__in=ids[start : start + RUNS_PER_DRAW])
        earlier = Review.objects.filter(
            Q(dispute=None) | Q(reviewer=reviewer), result__in=results.values_list(_ORIGINAL_ID)
        )
        taken = set(earlier.values_list("result", "number"))
        candidates = [
            (original, number)
            for original, sources in results.values_list(_ORIGINAL_ID, "sources")
            for number, source in enumerate(sources, start=1)
            if source in _JUDGED_SOURCES and (original, number) not in taken
        ]
        if candidates:
            original, number = chance.choice(candidates)
            return reviewer.reviews.create(result_id=original, number=number)
    return None


def answer(review: Review, given: str) -> None:
    if given not in Review.Answer.values:
        raise InvalidInput.because("invalid_answer", "Choose one of the four answers.")
    Review.objects.filter(id=review.id, answer="").update(answer=given, answered_at=Now())
    review.refresh_from_db()
    if review.answer != given:
        message = "You have seen the grader's verdict, so your answer cannot be changed."
        raise InvalidInput.because("already_answered", message)
