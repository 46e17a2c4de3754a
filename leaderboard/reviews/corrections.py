"""Correct a verdict by making a new assessment. The old one stays as it was."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q

from fullpass_formats.grades.results import Finding
from fullpass_formats.grades.verdicts import Verdict, decode
from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.access import Detail
from leaderboard.locks import lock
from leaderboard.models import Assessment, Entry, Review, TaskResult, User
from leaderboard.results import assessments, evidence
from leaderboard.results.entries import refresh_entries
from leaderboard.reviews import reasons
from leaderboard.reviews.assignment import reviewable_results

# A task's corrections, by criterion number.
Corrections = Mapping[int, Finding]


def live_copy(result: TaskResult) -> TaskResult | None:
    """The result with every correction so far. None once a regrade has replaced it."""
    original = result.original_id or result.id
    family = TaskResult.objects.filter(Q(id=original) | Q(original=original))
    return family.filter(assessment__is_live=True).first()


def latest_correction(assessment: Assessment) -> Assessment | None:
    """The last of the corrections that follow from this assessment, if any do."""
    successors = {a.corrects_id: a for a in assessment.run.assessments.exclude(corrects=None)}
    latest = successors.get(assessment.id)
    while latest and latest.id in successors:
        latest = successors[latest.id]
    return latest


def corrections_in(result: TaskResult) -> Corrections:
    if not result.uncorrected_verdicts:
        return {}
    criteria = evidence.show(result, Detail.CRITERIA).criteria
    return {c.number: c.grade.correction for c in criteria if c.grade and c.grade.correction}


def is_correctable(result: TaskResult) -> bool:
    return reviewable_results().filter(id=result.id).exists()


def limit_of(assessment: Assessment) -> str:
    """Says so where a correction to this assessment does not reach the run's current score."""
    current = assessment.run.assessment
    if current is None or current.grader_id == assessment.grader_id:
        return ""
    return (
        "This verdict is by an earlier grader. A correction shows only on that grader's board, and "
        f"leaves the run's current score as it is. That score is by: {current.grader}."
    )


@transaction.atomic
def correct(review: Review, verdict: str, reason: str, *, seen: str) -> Assessment:
    """Correct the verdict that a review was about."""
    if not review.answer:
        raise InvalidInput.because("not_answered", "Give your own answer first.")
    lock(review.result.assessment.run)
    if review.dispute:
        review.dispute.refresh_from_db()
        if review.dispute.grader_id != review.result.assessment.grader_id:
            message = (
                "This run has been graded again, so correcting this verdict would not change its "
                "score. Open the dispute to review the current grade."
            )
            raise InvalidInput.because("regraded", message)
    review.correction = correct_verdict(
        review.result, review.number, verdict, reason, review.reviewer, seen=seen
    )
    review.save(update_fields=["correction"])
    return review.correction


@transaction.atomic
def correct_verdict(
    result: TaskResult, number: int, verdict: str, reason: str, maintainer: User, *, seen: str
) -> Assessment:
    """`seen` is the verdict that the maintainer means to replace."""
    if verdict not in Verdict.__members__:
        raise InvalidInput.because("invalid_verdict", "Choose pass, partial or fail.")
    finding = Finding(verdict=Verdict(verdict), source="reviewer", reason=reasons.cleaned(reason))
    run = result.assessment.run
    lock(run)
    live = _result_to_correct(result, number, finding.verdict, seen)
    live.assessment.run = run
    corrected = apply_corrections(live.assessment, {live.task_id: {number: finding}})
    refresh_entries(run, Entry.Change.CORRECTED)
    # An event's reason is public.
    public = f"Task {live.task.key}"
    if run.version.criteria_public:
        public += f", criterion {number}, {seen} to {verdict}: {finding.reason}"
    events.record(events.Tag.VERDICT_CORRECTED, run, maintainer, public)
    return corrected


def _result_to_correct(shown: TaskResult, number: int, verdict: Verdict, seen: str) -> TaskResult:
    result = live_copy(shown)
    if result is None:
        message = "This run has been graded again, so this verdict no longer counts."
        raise InvalidInput.because("regraded", message)
    if not is_correctable(result):
        message = "Only a verdict that this site gave to a working submission can be corrected."
        raise InvalidInput.because("not_correctable", message)
    current = decode(result.verdicts)[number - 1]
    if current != seen:
        message = f"This verdict was corrected to {current.lower()} after you opened the page."
        raise InvalidInput.because("stale", f"{message} Read why before you change it again.")
    if current == verdict:
        raise InvalidInput.because("unchanged", f"The verdict is already {current.lower()}.")
    return result


def apply_corrections(old: Assessment, by_task: Mapping[int, Corrections]) -> Assessment:
    """Replace a locked run's live assessment with a corrected copy. Refresh its entries next."""
    run, shown_before = old.run, old.run.assessment_id
    new = run.assessments.create(provenance=old.provenance, grader_id=old.grader_id, corrects=old)
    copies = list(TaskResult.objects.filter(assessment=old))
    for copy in copies:
        for number, finding in by_task.get(copy.task_id, {}).items():
            evidence.apply_correction(copy, number, finding)
        copy.original_id = copy.original_id or copy.id
        copy.pk, copy.assessment = None, new
    TaskResult.objects.bulk_create(copies)
    assessments.finish(new)
    assessments.make_live(new)
    if shown_before != old.id:
        # Correcting an earlier grader's work must not bring that grader back to the run's page.
        run.assessment_id = shown_before
        run.save(update_fields=["assessment"])
    return new
