"""Correct a verdict by making a new assessment. The old one stays as it was.

A correction is about a submission and a criterion, and not about one grading. So it stands in
regrades and in the run's copies on other versions, until a person withdraws it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet

from fullpass_formats.grades.results import Finding
from fullpass_formats.grades.verdicts import Outcome, Verdict, decode
from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.events import Tag
from leaderboard.locks import lock_runs
from leaderboard.masking import masked
from leaderboard.models import (
    Assessment,
    Correction,
    Entry,
    LaterResult,
    Result,
    Review,
    Run,
    TaskResult,
    User,
)
from leaderboard.results import assessments, evidence
from leaderboard.results.entries import refresh_rows
from leaderboard.results.lineage import lineage_of
from leaderboard.reviews.assignment import reviewable_results

# What to change in each task, by the task's id and then the criterion's number. None takes a
# correction out.
_Changes = Mapping[int, Mapping[int, Finding | None]]


@dataclass(frozen=True)
class Placed:
    """Where a correction belongs in one assessment."""

    correction: Correction
    result: TaskResult | None
    # None where it lapses: the criterion has changed, or the task has no verdicts to correct.
    number: int | None

    @property
    def criterion(self) -> str:
        """Masked, since the name of a Harbor task's test may quote the submission."""
        mask = evidence.mask_of(self.result) if self.result else masked
        return mask(self.correction.criterion)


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


def is_correctable(result: TaskResult) -> bool:
    return reviewable_results().filter(id=result.id).exists()


def _made_for(run: Run) -> QuerySet[Correction]:
    return Correction.objects.filter(run__in=lineage_of(run)).select_related("task")


def _criteria(result: Result) -> list[evidence.ShownCriterion]:
    return evidence.criteria_of(result, evidence.grade_of(result))


def _place(correction: Correction, assessment: Assessment) -> Placed:
    result = assessment.results.filter(task__key=correction.task.key).first()
    if not (result and result.outcome == Outcome.GRADED and result.evidence):
        return Placed(correction, result, None)
    alike = [each.number for each in _criteria(result) if each.text == correction.criterion]
    if correction.number in alike:
        return Placed(correction, result, correction.number)
    return Placed(correction, result, alike[0] if len(alike) == 1 else None)


def standing_in(assessment: Assessment) -> list[Placed]:
    """The run's corrections, oldest first, with those that lapse in this assessment."""
    standing = _made_for(assessment.run).exclude(dropped_from=assessment.run_id)
    return [_place(correction, assessment) for correction in standing]


def corrections_of(result: TaskResult, number: int) -> list[Correction]:
    """Those that are about this verdict, even if its grader has come to agree."""
    of_task = _made_for(result.assessment.run).filter(task__key=result.task.key)
    return [each for each in of_task if _place(each, result.assessment).number == number]


@transaction.atomic
def correct(review: Review, verdict: str, reason: str, *, seen: str) -> Assessment:
    """Correct the verdict that a review was about."""
    if not review.answer:
        raise InvalidInput.because("not_answered", "Give your own answer first.")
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
    reason, run = events.checked_reason(reason), result.assessment.run
    relatives = lock_runs(lineage_of(run))
    live = _result_to_correct(result, number, Verdict(verdict), seen)
    for replaced in corrections_of(live, number):
        replaced.delete()
    criterion = _criteria(live)[number - 1].text
    correction = run.corrections.create(
        task=live.task, number=number, criterion=criterion, verdict=verdict, reason=reason
    )
    for relative in relatives:
        if apply_standing(relative):
            detail = f"{seen} to {verdict}: {reason}"
            _announce(Tag.VERDICT_CORRECTED, relative, maintainer, correction, detail)
    return run.assessments.get(is_live=True, grader=live.assessment.grader_id)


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


def _lock_lineage(correction: Correction) -> list[Run]:
    relatives = lock_runs(lineage_of(correction.run))
    if not Correction.objects.filter(id=correction.id).exists():
        raise InvalidInput.because("stale", "This correction was withdrawn or replaced meanwhile.")
    return relatives


@transaction.atomic
def withdraw(correction: Correction, maintainer: User) -> None:
    """Each grader's own verdict counts again."""
    for run in _lock_lineage(correction):
        for live in run.assessments.filter(is_live=True):
            at = _place(correction, live)
            if at.result and at.number and at.number in _held_by(at.result):
                _replace(live, _copy(live, {at.result.task_id: {at.number: None}}))
        _announce(Tag.CORRECTION_WITHDRAWN, run, maintainer, correction, "as its grader had it")
    correction.delete()


def dropped() -> QuerySet[Correction]:
    """Those that an earlier release lost in a regrade, or did not carry over."""
    return Correction.objects.exclude(dropped_from=None)


@transaction.atomic
def restore(correction: Correction, maintainer: User) -> None:
    relatives = _lock_lineage(correction)
    correction.dropped_from.clear()
    for run in relatives:
        if apply_standing(run):
            detail = f"back to {correction.verdict}: {correction.reason}"
            _announce(Tag.VERDICT_CORRECTED, run, maintainer, correction, detail)


def _announce(tag: Tag, run: Run, maintainer: User, correction: Correction, detail: str) -> None:
    refresh_rows([run], Entry.Change.CORRECTED)
    # An event's reason is public.
    public = f"Task {correction.task.key}"
    if run.version.criteria_public:
        public += f", criterion {correction.number}, {detail}"
    events.record(tag, run, maintainer, public)


def apply_standing(run: Run) -> bool:
    """Give a locked run's live grades its corrections. If any changes, refresh its entries."""
    changed = False
    for live in run.assessments.filter(is_live=True):
        if (corrected := with_corrections(live)) != live:
            _replace(live, corrected)
            changed = True
    return changed


def with_corrections(assessment: Assessment) -> Assessment:
    """A scored copy that is not live yet, or the assessment itself if no verdict would change."""
    changes = _changes(standing_in(assessment))
    return _copy(assessment, changes) if changes else assessment


def _changes(standing: Iterable[Placed]) -> _Changes:
    latest = {(at.result, at.number): at.correction for at in standing}
    changes = defaultdict[int, dict[int, Finding]](dict)
    for (result, number), correction in latest.items():
        verdict = Verdict(correction.verdict)
        if result and number and decode(result.verdicts)[number - 1] != verdict:
            finding = Finding(verdict=verdict, source="reviewer", reason=correction.reason)
            changes[result.task_id][number] = finding
    return changes


def _held_by(result: TaskResult) -> dict[int, Finding]:
    criteria = _criteria(result)
    return {c.number: c.grade.correction for c in criteria if c.grade and c.grade.correction}


def _copy(old: Assessment, changes: _Changes) -> Assessment:
    new = old.run.assessments.create(
        provenance=old.provenance, grader_id=old.grader_id, corrects=old
    )
    results = TaskResult.objects.filter(assessment=old)
    copies = [_corrected(result, changes.get(result.task_id, {})) for result in results]
    for copy in copies:
        copy.original_id = copy.original_id or copy.id
        copy.pk, copy.assessment = None, new
    TaskResult.objects.bulk_create(copies)
    later = list(old.later_results.all())
    changed = {copy.task_id: copy for copy in copies if copy.task_id in changes}
    for turn in later:
        if turn.task_id in changed and turn.outcome == Outcome.GRADED and turn.evidence:
            _follow(changed[turn.task_id], turn)
        turn.pk, turn.assessment = None, new
    LaterResult.objects.bulk_create(later)
    assessments.finish(new)
    return new


def _corrected(result: TaskResult, changes: Mapping[int, Finding | None]) -> TaskResult:
    """Changed in memory only. A correction is taken out by starting from the grader's result."""
    if None in changes.values() and result.original:
        changes, result = {**_held_by(result), **changes}, result.original
    for number, finding in changes.items():
        if finding:
            evidence.apply_correction(result, number, finding)
    return result


def _follow(first: TaskResult, later: LaterResult) -> None:
    """A correction also holds in each later turn where the grader's verdict is the same."""
    held = _held_by(first)
    corrected = {(c.text, c.grader_verdict): held.get(c.number) for c in _criteria(first)}
    for criterion in _criteria(later):
        finding = corrected.get((criterion.text, criterion.grader_verdict))
        if criterion.grade and criterion.grade.correction != finding:
            evidence.apply_correction(later, criterion.number, finding)


def _replace(live: Assessment, corrected: Assessment) -> None:
    run, shown_before = corrected.run, corrected.run.assessment_id
    assessments.make_live(corrected)
    if shown_before != live.id:
        # Correcting an earlier grader's work must not bring that grader back to the run's page.
        run.assessment_id = shown_before
        run.save(update_fields=["assessment"])
