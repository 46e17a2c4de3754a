"""Compute board rows from published runs: always their mean, never the best of them."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fullpass_formats.grades.verdicts import Outcome
from leaderboard.caching import revisions
from leaderboard.models import (
    BenchmarkVersion,
    Entry,
    Run,
    RunStatus,
    Score,
    TaskResult,
    TaskSet,
    Visibility,
)
from leaderboard.results import effort, row_identity
from leaderboard.results.assessments import Shares, shares_from
from leaderboard.statistics.intervals import completion_interval, coverage_interval


@transaction.atomic
def refresh_entries(run: Run, because: Entry.Change) -> None:
    """Bring up to date every row of this run's owner, model and benchmark version."""
    revisions.bump(run.version.benchmark_id)
    siblings = Run.objects.filter(version=run.version, owner=run.owner, model=run.model)
    wanted = _scores_by_row(siblings.filter(visibility=Visibility.PUBLISHED))
    standing = Entry.objects.filter(
        task_set__version=run.version, owner=run.owner, model=run.model, retired_at=None
    )

    for entry in standing.only("row_id").prefetch_related("assessments"):
        counted = {assessment.id for assessment in entry.assessments.all()}
        if counted == {score.assessment_id for score in wanted.get(entry.row_id, [])}:
            del wanted[entry.row_id]
        else:
            entry.retired_at, entry.retired_because = timezone.now(), because
            entry.save(update_fields=["retired_at", "retired_because"])
    for row_id, scores in wanted.items():
        _add_entry(row_id, scores, because)

    # Counted over all versions and settings of a harness, or a new label would hide the attempts.
    unpublished = Counter(
        siblings.filter(status=RunStatus.GRADED)
        .exclude(visibility=Visibility.PUBLISHED)
        .values_list("harness_version__harness_id", flat=True)
    )
    standing.update(unpublished_runs=0)
    for harness_id, count in unpublished.items():
        standing.filter(harness_version__harness_id=harness_id).update(unpublished_runs=count)


def _scores_by_row(runs: QuerySet[Run]) -> dict[uuid.UUID, list[Score]]:
    scores = (
        Score.objects.filter(assessment__run__in=runs, assessment__is_live=True)
        .select_related("assessment__run", "task_set")
        .order_by("assessment__created_at")
    )
    by_row = defaultdict(list)
    for score in scores:
        by_row[row_identity.row_id(score.assessment, score.task_set_id)].append(score)
    return by_row


def _add_entry(row_id: uuid.UUID, scores: Sequence[Score], because: Entry.Change) -> None:
    task_set, assessment = scores[0].task_set, scores[0].assessment
    full_pass = fmean(score.full_pass for score in scores)
    results = _results(scores, task_set)
    shares = _task_shares(results, task_set)
    outcomes = Counter(outcome for outcome, _, _ in results)
    if shares:
        tasks_passed = round(sum(shares["full_pass"] or []), 9)
    else:
        # A cited percentage is rounded; the count behind it is whole.
        tasks_passed = fmean(round(score.full_pass * task_set.size / 100) for score in scores)
    attempts = effort.attempts([score.assessment for score in scores], task_set)
    entry = Entry.objects.create(
        row_id=row_id,
        task_set=task_set,
        provenance=assessment.provenance,
        grader_id=assessment.grader_id,
        citation=assessment.citation,
        citation_url=assessment.citation_url,
        owner_id=assessment.run.owner_id,
        model_id=assessment.run.model_id,
        harness_version_id=assessment.run.harness_version_id,
        settings=assessment.run.settings,
        runs=len(scores),
        missing_results=outcomes[Outcome.MISSING] if results else None,
        errored_results=outcomes[Outcome.ERRORED] if results else None,
        unheard_tasks=_unheard_tasks(scores, task_set) if assessment.grader_id else 0,
        full_pass=full_pass,
        strict=_mean_if_known([score.strict for score in scores]),
        graded=_mean_if_known([score.graded for score in scores]),
        # Cited figures have no tasks to pool.
        effort=scores[0].effort
        if len(scores) == 1
        else effort.summarise(attempts, assessment.run.model),
        caps_unchecked=effort.caps_unchecked(attempts, task_set.version),
        tasks_passed=tasks_passed,
        full_pass_interval=completion_interval(tasks_passed, task_set.size),
        strict_interval=coverage_interval(shares["strict"] or []) if shares else None,
        full_pass_spread=_spread([score.full_pass for score in scores]),
        strict_spread=_spread([score.strict for score in scores]),
        task_shares=shares,
        created_because=because,
    )
    entry.assessments.set(score.assessment for score in scores)
    if assessment.grader_id:
        BenchmarkVersion.objects.filter(id=task_set.version_id, current_grader=None).update(
            current_grader=assessment.grader_id
        )


def _results_in(scores: Sequence[Score], task_set: TaskSet) -> QuerySet[TaskResult]:
    results = TaskResult.objects.filter(assessment__in=[score.assessment_id for score in scores])
    return results if task_set.key == TaskSet.ALL else results.filter(task__track=task_set.key)


def _results(scores: Sequence[Score], task_set: TaskSet) -> list[tuple[str, bool, str]]:
    results = _results_in(scores, task_set).order_by("assessment_id", "task_id")
    return list(results.values_list("outcome", "full_pass", "verdicts"))


def _unheard_tasks(scores: Sequence[Score], task_set: TaskSet) -> int:
    return _results_in(scores, task_set).filter(unheard=True).values("task").distinct().count()


def _task_shares(
    results: Sequence[tuple[str, bool, str]], task_set: TaskSet
) -> dict[str, list[float] | None] | None:
    if not results:
        return None
    # Each run has one result for every task, so the runs follow one another in equal stretches.
    starts = range(0, len(results), task_set.size)
    by_run = [shares_from(results[start : start + task_set.size]) for start in starts]
    by_task = list(zip(*by_run, strict=True))
    return {metric: _task_means(by_task, metric) for metric in ("full_pass", "strict")}


def _task_means(by_task: Sequence[Sequence[Shares]], metric: str) -> list[float] | None:
    means = [_mean_if_known([getattr(run, metric) for run in task]) for task in by_task]
    known = [mean for mean in means if mean is not None]
    return known if len(known) == len(means) else None


def _spread(values: Sequence[float | None]) -> list[float] | None:
    known = [value for value in values if value is not None]
    return [min(known), max(known)] if len(known) == len(values) > 1 else None


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
