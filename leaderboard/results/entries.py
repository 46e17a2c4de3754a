"""Compute board rows from published runs: always their mean, never the best of them.

Runs that agree in a row's whole identity are averaged, and no others.
"""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from math import fsum
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.grades.verdicts import Outcome
from leaderboard import events
from leaderboard.caching import revisions
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    Entry,
    Event,
    Membership,
    Run,
    RunStatus,
    Score,
    TaskResult,
    TaskSet,
    User,
    Visibility,
)
from leaderboard.results import conditions, effort, turns
from leaderboard.results.assessments import RESULT_COLUMNS, ResultRow, Shares, shares_from
from leaderboard.statistics.intervals import completion_interval, coverage_interval


class RowIdentity(NamedTuple):
    """Tells the rows of one board apart. It is the same on each track and under each grader."""

    citation: str
    owner_id: int | None
    model_id: int
    harness_version_id: int
    # As JSON with sorted keys, so that an identity can be a dictionary's key.
    settings: str
    run_by_site: bool

    @classmethod
    def of_run(cls, run: Run, citation: str = "") -> "RowIdentity":
        settings = json.dumps(run.settings, sort_keys=True)
        names = citation, run.owner_id, run.model_id, run.harness_version_id
        return cls(*names, settings, run.run_by_site)

    @classmethod
    def of_entry(cls, entry: Entry) -> "RowIdentity":
        settings = json.dumps(entry.settings, sort_keys=True)
        names = entry.citation, entry.owner_id, entry.model_id, entry.harness_version_id
        return cls(*names, settings, entry.run_by_site)


def row_id_of(assessment: Assessment, task_set_id: int) -> uuid.UUID:
    """The public id of the row that an assessment counts in. Links hold it, so it never changes."""
    *names, settings, run_by_site = RowIdentity.of_run(assessment.run, assessment.citation)
    parts = [task_set_id, assessment.provenance, assessment.grader_id, *names, json.loads(settings)]
    if run_by_site:
        parts.append("run by this site")
    return uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts, sort_keys=True))


# The figures of rows, by the ids of the scores that each is the mean of. Scores never change, so
# figures that were worked out earlier still hold.
Figures = dict[frozenset[int], dict[str, Any]]
# Those that grading decides. The others follow from them, or from what was submitted.
_GRADED_FIGURES = (
    *("runs", "full_pass", "strict", "graded", "task_shares", "full_pass_spread", "strict_spread"),
    *("missing_results", "errored_results", "unheard_tasks", "curves"),
)
_AGENT = ("model_id", "harness_version__harness_id")
_STILL = datetime.max.replace(tzinfo=UTC)


def refresh_entries(run: Run, because: Entry.Change) -> None:
    """Bring up to date every row of this run's owner, model and benchmark version."""
    refresh_rows(run.version, run.owner, [run.model_id], because)


@transaction.atomic
def refresh_rows(
    version: BenchmarkVersion,
    owner: User | None,
    model_ids: Collection[int],
    because: Entry.Change,
    ahead: Figures | None = None,
) -> None:
    """The same for several models. With the figures `ahead`, it takes only a few queries."""
    revisions.bump(version.benchmark_id)
    siblings = Run.objects.filter(version=version, owner=owner, model__in=model_ids)
    wanted = _scores_by_row(siblings.filter(visibility=Visibility.PUBLISHED), owner)
    current = Entry.objects.filter(
        task_set__version=version, owner=owner, model__in=model_ids, retired_at=None
    )
    counted: dict[tuple[uuid.UUID, uuid.UUID], set[uuid.UUID]] = defaultdict(set)
    for entry_id, row_id, assessment_id in current.values_list("id", "row_id", "assessments"):
        counted[entry_id, row_id].add(assessment_id)
    outdated = []
    for (entry_id, row_id), assessment_ids in counted.items():
        scores = wanted.get(row_id, [])
        is_current = assessment_ids == {score.assessment_id for score in scores}
        if is_current or (because == Entry.Change.CORRECTED and _keep_if_equal(entry_id, scores)):
            del wanted[row_id]
        else:
            outdated.append(entry_id)
    Entry.objects.filter(id__in=outdated).update(retired_at=timezone.now(), retired_because=because)
    _add_entries(wanted, because, ahead or {})
    _recount(version.id, owner.id if owner else None, model_ids)


def _keep_if_equal(entry_id: uuid.UUID, scores: Sequence[Score]) -> bool:
    """Where new grades give a row the figures that it has, its entry and its citations stand."""
    if not scores:
        return False
    entry, figures = Entry.objects.get(id=entry_id), _figures(scores)
    if any(getattr(entry, name) != figures[name] for name in _GRADED_FIGURES):
        return False
    entry.assessments.set(score.assessment for score in scores)
    return True


def figures_ahead(
    version: BenchmarkVersion, owner: User | None, added: Sequence[Run], withdrawn: Sequence[Run]
) -> Figures:
    """For the rows that `owner` will have once these runs are published and withdrawn."""
    ids, models = {run.id for run in added}, {run.model_id for run in added}
    published = Q(owner=owner, model__in=models, visibility=Visibility.PUBLISHED)
    runs = version.runs.filter(published | Q(id__in=ids)).exclude(id__in=[r.id for r in withdrawn])
    return {
        frozenset(score.id for score in scores): _figures(scores)
        for scores in _scores_by_row(runs, owner).values()
        if any(score.assessment.run_id in ids for score in scores)
    }


def recount_unpublished(run: Run) -> None:
    """For a locked run that has stopped short. It bumps the revision only if a row changes."""
    if _outdated_counts(run.version_id, run.owner_id, [run.model_id]):
        refresh_entries(run, Entry.Change.PUBLISHED)


def recount_for(team: User) -> None:
    """For a locked team that someone has just joined."""
    rows = Entry.objects.filter(_owned_by(_seen_by(team.id)), retired_at=None)
    places = rows.values_list("task_set__version__benchmark", "task_set__version", "model")
    for benchmark_id, version_id, model_id in sorted(set(places)):
        revisions.bump(benchmark_id)
        _recount(version_id, team.id, [model_id])


def _recount(version_id: int, owner_id: int | None, model_ids: Collection[int]) -> None:
    for count, ids in _outdated_counts(version_id, owner_id, model_ids).items():
        Entry.objects.filter(id__in=ids).update(unpublished_runs=count)


def _outdated_counts(
    version_id: int, owner_id: int | None, model_ids: Collection[int]
) -> dict[int, list[uuid.UUID]]:
    """The ids of entries, by the count of unpublished runs that they should show and do not.

    These are the owner's, and those that count the owner's runs too.
    """
    seen = _seen_by(owner_id)
    current = Entry.objects.filter(
        _owned_by(seen), task_set__version=version_id, model__in=model_ids, retired_at=None
    )
    counts: dict[int | None, Counter[tuple[int, ...]]] = {}
    by_count = defaultdict(list)
    for id_, shown, whose, *agent in current.values_list(
        "id", "unpublished_runs", "owner", *_AGENT
    ):
        if whose not in counts:
            its_seen = seen if whose == owner_id else _seen_by(whose)
            counts[whose] = _unpublished(version_id, its_seen, model_ids)
        if shown != (count := counts[whose][tuple(agent)]):
            by_count[count].append(id_)
    return by_count


def _unpublished(
    version_id: int, seen: Mapping[int | None, datetime], model_ids: Collection[int]
) -> Counter[tuple[int, ...]]:
    """Over all versions and settings of a harness, or a new label would hide the attempts."""
    # A launch's progress tells how it is going before any task has a result.
    cancelled_launch = Q(run_by_site=True, status=RunStatus.CANCELLED, origin=None)
    attempts = Run.objects.filter(
        _owned_by(seen),
        Q(status=RunStatus.GRADED) | _stopped_after_a_result() | cancelled_launch,
        version=version_id,
        model__in=model_ids,
    ).exclude(visibility=Visibility.PUBLISHED)
    return Counter(
        tuple(agent)
        for whose, made_at, *agent in attempts.values_list("owner", "created_at", *_AGENT)
        if made_at < seen[whose]
    )


def _seen_by(owner_id: int | None) -> dict[int | None, datetime]:
    """Whose private runs the people behind an owner have been able to see, and until when.

    Otherwise someone could try many times under one name, and publish the best under another.
    """
    if owner_id is None:
        return {None: _STILL}
    joined = Membership.objects.filter(joined_at__isnull=False)
    people: dict[int | None, datetime] = {owner_id: _STILL}
    for person, left_at in (
        joined.filter(team=owner_id).order_by("id").values_list("person", "left_at")
    ):
        people[person] = left_at or _STILL
    seen = dict(people)
    for person, team, left_at in joined.filter(person__in=people).values_list(
        "person", "team", "left_at"
    ):
        until = min(people[person], left_at or _STILL)
        seen[team] = max(until, seen.get(team, until))
    return seen


def _owned_by(owner_ids: Collection[int | None]) -> Q:
    return Q(owner=None) if None in owner_ids else Q(owner__in=list(owner_ids))


def _stopped_after_a_result() -> Q:
    """Its owner has seen how it was going. One that a maintainer replaced or refunded is no try."""
    results = TaskResult.objects.filter(assessment__run=OuterRef("id"))
    excuses = [events.Tag.RUN_CARRIED_OVER, events.Tag.RUN_REFUNDED]
    return Q(
        Exists(results.exclude(outcome__in=[Outcome.MISSING, Outcome.LEFT_OUT])),
        ~Exists(Event.objects.filter(run=OuterRef("id"), tag__in=excuses)),
        status__in=[RunStatus.CANCELLED, RunStatus.STALLED],
    )


def _scores_by_row(runs: QuerySet[Run], owner: User | None) -> dict[uuid.UUID, list[Score]]:
    scores = (
        Score.objects.filter(assessment__run__in=runs, assessment__is_live=True)
        .select_related("assessment__run", "task_set")
        .defer("assessment__run__warnings")
        .order_by("assessment__created_at")
    )
    by_row = defaultdict(list)
    for score in scores:
        # A run that an import is still writing has no owner yet.
        score.assessment.run.owner = owner
        by_row[row_id_of(score.assessment, score.task_set_id)].append(score)
    return by_row


def _add_entries(rows: dict[uuid.UUID, list[Score]], because: Entry.Change, ahead: Figures) -> None:
    entries, links = [], []
    for row_id, scores in rows.items():
        entry = entry_from(row_id, scores, ahead)
        entry.created_because = because
        entries.append(entry)
        links += [{"entry_id": entry.id, "assessment_id": s.assessment_id} for s in scores]
        if entry.grader_id:
            version = BenchmarkVersion.objects.filter(id=entry.task_set.version_id)
            version.filter(current_grader=None).update(current_grader=entry.grader_id)
    Entry.objects.bulk_create(entries, batch_size=50)
    through = Entry.assessments.through
    through.objects.bulk_create(through(**link) for link in links)


def entry_from(row_id: uuid.UUID, scores: Sequence[Score], ahead: Figures | None = None) -> Entry:
    """The mean of these scores, not saved."""
    assessment = scores[0].assessment
    return Entry(
        row_id=row_id,
        task_set=scores[0].task_set,
        provenance=assessment.provenance,
        grader_id=assessment.grader_id,
        citation=assessment.citation,
        citation_url=assessment.citation_url,
        owner_id=assessment.run.owner_id,
        model_id=assessment.run.model_id,
        harness_version_id=assessment.run.harness_version_id,
        settings=assessment.run.settings,
        run_by_site=assessment.run.run_by_site,
        conditions=conditions.pooled([score.assessment.run for score in scores]),
        **((ahead or {}).get(frozenset(score.id for score in scores)) or _figures(scores)),
    )


def _figures(scores: Sequence[Score]) -> dict[str, Any]:
    task_set, assessment = scores[0].counted, scores[0].assessment
    full_pass = fmean(score.full_pass for score in scores)
    results = _results(scores, task_set)
    shares = _task_shares(results, task_set)
    outcomes = Counter(outcome for outcome, *_ in results)
    if shares:
        tasks_passed = round(sum(shares["full_pass"] or []), 9)
    else:
        # A cited percentage is rounded; the count behind it is whole.
        tasks_passed = fmean(round(score.full_pass * task_set.size / 100) for score in scores)
    # One score already has its own effort, so its tasks' are read only to check the caps.
    is_needed = len(scores) > 1 or effort.caps_of(task_set.version) != Caps()
    attempts = effort.attempts([s.assessment for s in scores], task_set) if is_needed else []
    return {
        "runs": len(scores),
        "task_count": scores[0].task_count,
        "missing_results": outcomes[Outcome.MISSING] if results else None,
        "errored_results": outcomes[Outcome.ERRORED] if results else None,
        "unheard_tasks": _unheard_tasks(scores, task_set) if assessment.grader_id else 0,
        "full_pass": full_pass,
        "strict": _mean_if_known([score.strict for score in scores]),
        "graded": _mean_if_known([score.graded for score in scores]),
        # Cited figures have no tasks to pool.
        "effort": scores[0].effort
        if len(scores) == 1
        else effort.summarise(attempts, assessment.run.model),
        "caps_unchecked": effort.caps_unchecked(attempts, task_set.version),
        "tasks_passed": tasks_passed,
        "full_pass_interval": completion_interval(tasks_passed, task_set.size),
        "strict_interval": coverage_interval(shares["strict"] or []) if shares else None,
        "full_pass_spread": _spread([score.full_pass for score in scores]),
        "strict_spread": _spread([score.strict for score in scores]),
        "task_shares": shares,
        "curves": turns.pooled(scores),
    }


def _results_in(scores: Sequence[Score], task_set: TaskSet) -> QuerySet[TaskResult]:
    results = TaskResult.objects.filter(assessment__in=[score.assessment_id for score in scores])
    return results.counted_in(task_set)


def _results(scores: Sequence[Score], task_set: TaskSet) -> list[ResultRow]:
    results = _results_in(scores, task_set).order_by("assessment_id", "task_id")
    return list(results.values_list(*RESULT_COLUMNS))


def _unheard_tasks(scores: Sequence[Score], task_set: TaskSet) -> int:
    return _results_in(scores, task_set).filter(unheard=True).values("task").distinct().count()


def _task_shares(
    results: Sequence[ResultRow], task_set: TaskSet
) -> dict[str, list[float] | None] | None:
    if not results:
        return None
    # Each run has one result for every task, so the runs follow one another in equal stretches.
    starts = range(0, len(results), task_set.size)
    by_run = [shares_from(results[start : start + task_set.size]) for start in starts]
    by_task = list(zip(*by_run, strict=True))
    return {metric: _task_means(by_task, metric) for metric in ("full_pass", "strict")}


def _task_means(by_task: Sequence[Sequence[Shares]], metric: str) -> list[float] | None:
    shares = [list(map(attrgetter(metric), runs)) for runs in by_task]
    return None if any(None in task for task in shares) else [fsum(t) / len(t) for t in shares]


def _spread(values: Sequence[float | None]) -> list[float] | None:
    known = [value for value in values if value is not None]
    return [min(known), max(known)] if len(known) == len(values) > 1 else None


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
