"""Turn task results into an assessment's scores, and put it on the board."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from fullpass_formats.grades.scoring import Tally, percent
from fullpass_formats.grades.verdicts import Outcome, decode
from leaderboard.models import Assessment, Provenance, Score, TaskResult, TaskSet
from leaderboard.results import effort, turns
from leaderboard.reviews import report_cards


class Shares(NamedTuple):
    """One task's metrics, from 0 to 1. Coverage is None where it was not reported."""

    full_pass: float
    strict: float | None
    graded: float | None


# A result's values for RESULT_COLUMNS.
ResultRow = tuple[str, bool, str, float | None]
RESULT_COLUMNS = ("outcome", "full_pass", "verdicts", "partial_reward")
_UNCOVERED = {passed: Shares(float(passed), None, None) for passed in (False, True)}


def shares_from(results: Sequence[ResultRow]) -> list[Shares]:
    """The metrics of each task of one assessment."""
    # A missing task has no verdicts, yet covers nothing, provided that others report coverage.
    zero = 0.0 if any(verdicts for _, _, verdicts, _ in results) else None
    return [
        _covered(full_pass, verdicts, reward)
        if verdicts
        else _UNCOVERED[full_pass]
        if outcome == Outcome.GRADED
        else Shares(0.0, zero, zero)
        for outcome, full_pass, verdicts, reward in results
    ]


@lru_cache(maxsize=2**14)
def _covered(full_pass: bool, verdicts: str, reward: float | None) -> Shares:
    tally = Tally.of(decode(verdicts), reward)
    return Shares(float(full_pass), tally.strict, tally.graded)


def percent_if_known(shares: Sequence[float | None]) -> float | None:
    """No score comes from part of a task set."""
    known = [share for share in shares if share is not None]
    return percent(known) if len(known) == len(shares) else None


def overall_score(assessment: Assessment | None) -> Score | None:
    return assessment.scores.filter(task_set__key=TaskSet.ALL).first() if assessment else None


def scores_of(*assessments: Assessment) -> list[Score]:
    """Unsaved, for assessments on one version that have a result for every task."""
    counted = TaskResult.objects.filter(assessment__in=assessments).exclude(
        outcome=Outcome.LEFT_OUT
    )
    columns = ("assessment", "task__track", *RESULT_COLUMNS)
    tracks, results = defaultdict(list), defaultdict(list)
    for row in counted.order_by("assessment_id", "task_id").values_list(*columns):
        tracks[row[0]].append(row[1])
        results[row[0]].append(row[2:])
    task_sets = list(assessments[0].run.version.task_sets.all())
    attempts, scores = effort.Attempts(assessments), []
    for assessment in assessments:
        tasks = list(zip(tracks[assessment.id], shares_from(results[assessment.id]), strict=True))
        scores += _scores(assessment, tasks, task_sets, attempts)
    return scores


def _scores(
    assessment: Assessment,
    tasks: Sequence[tuple[str, Shares]],
    task_sets: Sequence[TaskSet],
    attempts: effort.Attempts,
) -> list[Score]:
    """`tasks` has the track and the metrics of each task that counts."""
    scores = []
    for whole in task_sets:
        task_set = whole.for_uploads() if assessment.provenance == Provenance.GRADED else whole
        if not task_set.size:
            continue
        held = [shares for track, shares in tasks if task_set.holds(track)]
        if len(held) != task_set.size:
            raise ValueError(f"{assessment} has {len(held)} of {task_set.size} results.")
        score = Score(
            assessment=assessment,
            task_set=whole,
            task_count=task_set.size if task_set.omitted else None,
            full_pass=percent([task.full_pass for task in held]),
            strict=percent_if_known([task.strict for task in held]),
            graded=percent_if_known([task.graded for task in held]),
            effort=effort.summarise(attempts.on(task_set, [assessment]), assessment.run.model),
            curves=turns.curves_for(assessment, task_set),
        )
        scores.append(score)
    return scores


@transaction.atomic
def finish(assessment: Assessment) -> None:
    """Score an assessment that has a result for every task."""
    Score.objects.bulk_create(scores_of(assessment))
    assessment.finished_at = timezone.now()
    assessment.save(update_fields=["finished_at"])
    report_cards.add_finished(assessment)


@transaction.atomic
def make_live(assessment: Assessment) -> None:
    """Make it count for its run, in place of any earlier one by the same grader."""
    run = assessment.run
    run.assessments.filter(grader=assessment.grader).update(is_live=False)
    was_draft, assessment.is_draft, assessment.is_live = assessment.is_draft, False, True
    assessment.save(update_fields=["is_draft", "is_live"])
    if was_draft:
        report_cards.add_applied_draft(assessment)
    run.assessment = assessment
    run.save(update_fields=["assessment"])
