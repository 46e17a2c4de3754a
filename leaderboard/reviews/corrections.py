"""Correct a verdict by making a new assessment. The old one stays as it was."""

from django.db import transaction
from django.db.models import Q

from fullpass_formats.grades.results import Finding
from fullpass_formats.grades.verdicts import Verdict, decode
from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.locks import lock
from leaderboard.models import Assessment, Entry, Review, TaskResult
from leaderboard.results import assessments, evidence
from leaderboard.results.entries import refresh_entries
from leaderboard.reviews import reasons


def live_copy(original: TaskResult) -> TaskResult | None:
    """The result with every correction so far. None once a regrade has replaced it."""
    family = TaskResult.objects.filter(Q(id=original.id) | Q(original=original))
    return family.filter(assessment__is_live=True).first()


def latest_correction(assessment: Assessment) -> Assessment | None:
    """The last of the corrections that follow from this assessment, if any do."""
    successors = {a.corrects_id: a for a in assessment.run.assessments.exclude(corrects=None)}
    latest = successors.get(assessment.id)
    while latest and latest.id in successors:
        latest = successors[latest.id]
    return latest


@transaction.atomic
def correct(review: Review, verdict: str, reason: str, *, seen: str) -> Assessment:
    """`seen` is the verdict that the reviewer means to replace."""
    if not review.answer:
        raise InvalidInput.because("not_answered", "Give your own answer first.")
    if verdict not in Verdict.__members__:
        raise InvalidInput.because("invalid_verdict", "Choose pass, partial or fail.")
    finding = Finding(verdict=Verdict(verdict), source="reviewer", reason=reasons.cleaned(reason))
    run = review.result.assessment.run
    lock(run)
    result = _result_to_correct(review, finding.verdict, seen)

    shown_before = run.assessment_id
    corrected = _copy_with_correction(result, review.number, finding)
    corrected.run = run
    assessments.finish(corrected)
    assessments.make_live(corrected)
    if shown_before != result.assessment_id:
        # Correcting an earlier grader's work must not bring that grader back to the run's page.
        run.assessment_id = shown_before
        run.save(update_fields=["assessment"])
    refresh_entries(run, Entry.Change.CORRECTED)

    review.correction = corrected
    review.save(update_fields=["correction"])
    # An event's reason is public.
    public = f"Task {result.task.key}"
    if run.version.criteria_public:
        public += f", criterion {review.number}, {seen} to {verdict}: {finding.reason}"
    events.record(events.Tag.VERDICT_CORRECTED, run, review.reviewer, public)
    return corrected


def _result_to_correct(review: Review, verdict: Verdict, seen: str) -> TaskResult:
    result = live_copy(review.result)
    if result is None:
        message = "This run has been graded again, so this verdict no longer counts."
        raise InvalidInput.because("regraded", message)
    standing = decode(result.verdicts)[review.number - 1]
    if standing != seen:
        message = f"This verdict was corrected to {standing.lower()} after you opened the page."
        raise InvalidInput.because("stale", f"{message} Read why before you change it again.")
    if standing == verdict:
        raise InvalidInput.because("unchanged", f"The verdict is already {standing.lower()}.")
    return result


def _copy_with_correction(result: TaskResult, number: int, finding: Finding) -> Assessment:
    old = result.assessment
    new = Assessment.objects.create(
        run_id=old.run_id, provenance=old.provenance, grader_id=old.grader_id, corrects=old
    )
    copies = list(TaskResult.objects.filter(assessment=old))
    for copy in copies:
        if copy.id == result.id:
            evidence.apply_correction(copy, number, finding)
        copy.original_id = copy.original_id or copy.id
        copy.pk, copy.assessment = None, new
    TaskResult.objects.bulk_create(copies)
    return new
