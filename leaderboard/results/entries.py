"""Compute board rows from published runs: always their mean, never the best of them.

Runs that agree in a row's whole identity are averaged, and no others.
"""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from math import fsum
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.runs.effort import Effort
from leaderboard import events
from leaderboard.locks import lock_benchmarks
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
# The ids of an owner, a benchmark version, a model and a harness.
_Place = tuple[int | None, ...]
# When each unpublished run was made.
_Attempts = dict[_Place, list[datetime]]
_STILL = datetime.max.replace(tzinfo=UTC)
# For each owner: whose private runs its people have been able to see, and until when.
_SeenBy = dict[int | None, dict[int | None, datetime]]
# Rows are averaged in batches of about this many task results, which bounds the memory used.
_RESULTS_AT_ONCE = 50_000


class _Scope(NamedTuple):
    """The ids that say which runs and rows a change may touch."""

    benchmarks: Collection[int]
    versions: Collection[int]
    owners: Collection[int | None]
    models: Collection[int]

    @classmethod
    def of(cls, run_ids: Iterable[uuid.UUID]) -> "_Scope":
        """The runs are read afresh, since a caller may have changed them all with one update."""
        runs = Run.objects.filter(id__in=run_ids)
        found = runs.values_list("version__benchmark", "version", "owner", "model")
        return cls(*({ids[column] for ids in found} for column in range(len(cls._fields))))

    def runs(self) -> QuerySet[Run]:
        runs = Run.objects.filter(_owned_by(self.owners))
        return runs.filter(version__in=self.versions, model__in=self.models)

    def entries(self) -> QuerySet[Entry]:
        current = Entry.objects.filter(_owned_by(self.owners), retired_at=None)
        return current.filter(task_set__version__in=self.versions, model__in=self.models)

    def widened_to(self, seen_by: _SeenBy) -> "_Scope":
        return self._replace(owners={whose for seen in seen_by.values() for whose in seen})


@transaction.atomic
def refresh_rows(
    runs: Collection[Run], because: Entry.Change, ahead: Figures | None = None
) -> None:
    """Bring up to date every row of these runs' owners, models and benchmark versions.

    It is one change, and locks their benchmarks.
    """
    scope = _Scope.of([run.id for run in runs])
    lock_benchmarks(scope.benchmarks)
    wanted = by_row(_live_scores(scope.runs().filter(visibility=Visibility.PUBLISHED)))
    counted: dict[tuple[uuid.UUID, uuid.UUID], set[uuid.UUID]] = defaultdict(set)
    for entry_id, row_id, linked in scope.entries().values_list("id", "row_id", "assessments"):
        counted[entry_id, row_id].add(linked)
    outdated = set()
    for (entry_id, row_id), assessment_ids in counted.items():
        if assessment_ids == {score.assessment_id for score in wanted.get(row_id, [])}:
            del wanted[row_id]
        else:
            outdated.add(entry_id)
    fresh = {entry.row_id: entry for entry in entries_from(wanted.items(), ahead)}
    kept = _unchanged(outdated, fresh) if because == Entry.Change.CORRECTED else {}
    retired = Entry.objects.filter(id__in=outdated - set(kept.values()))
    retired.update(retired_at=timezone.now(), retired_because=because)
    _add([entry for row_id, entry in fresh.items() if row_id not in kept], because)
    links = Entry.assessments.through
    links.objects.filter(entry__in=kept.values()).delete()
    links.objects.bulk_create(
        links(entry_id=kept.get(row_id, fresh[row_id].id), assessment_id=score.assessment_id)
        for row_id, scores in wanted.items()
        for score in scores
    )
    _recount(scope)


def _unchanged(
    entry_ids: Collection[uuid.UUID], fresh: dict[uuid.UUID, Entry]
) -> dict[uuid.UUID, uuid.UUID]:
    """By row, the entry whose figures new grades leave as they are. Its citations stand."""
    figures = attrgetter(*_GRADED_FIGURES)
    return {
        entry.row_id: entry.id
        for entry in Entry.objects.filter(id__in=entry_ids)
        if entry.row_id in fresh and figures(entry) == figures(fresh[entry.row_id])
    }


def _add(entries: Sequence[Entry], because: Entry.Change) -> None:
    first_graders: dict[int, int] = {}
    for entry in entries:
        entry.created_because = because
        if entry.grader_id and not entry.task_set.version.current_grader_id:
            first_graders.setdefault(entry.task_set.version_id, entry.grader_id)
    for version_id, grader_id in first_graders.items():
        unset = BenchmarkVersion.objects.filter(id=version_id, current_grader=None)
        unset.update(current_grader=grader_id)
    Entry.objects.bulk_create(entries, batch_size=50)


def figures_ahead(
    version: BenchmarkVersion, owner: User | None, added: Sequence[Run], withdrawn: Sequence[Run]
) -> Figures:
    """For the rows that `owner` will have once these runs are published and withdrawn."""
    ids, models = {run.id for run in added}, {run.model_id for run in added}
    published = Q(owner=owner, model__in=models, visibility=Visibility.PUBLISHED)
    runs = version.runs.filter(published | Q(id__in=ids)).exclude(id__in=[r.id for r in withdrawn])
    scores = _live_scores(runs)
    # A run that an import is still writing has no owner yet.
    for score in scores:
        score.assessment.run.owner = owner
    rows = by_row(scores).values()
    return _figures_of(row for row in rows if any(s.assessment.run_id in ids for s in row))


def recount_unpublished(*runs: Run) -> None:
    """For locked runs that have stopped short. It bumps the revision only if a row changes."""
    if _miscounted(_Scope.of([run.id for run in runs])):
        refresh_rows(runs, Entry.Change.PUBLISHED)


def recount_for(team: User) -> None:
    """For a locked team that someone has just joined."""
    theirs = Run.objects.filter(_owned_by(_seen_by([team.id])[team.id]))
    scope = _Scope.of(theirs.filter(visibility=Visibility.PUBLISHED).values_list("id", flat=True))
    lock_benchmarks(scope.benchmarks)
    _recount(scope._replace(owners=[team.id]))


def _recount(scope: _Scope) -> None:
    Entry.objects.bulk_update(_miscounted(scope), ["unpublished_runs"])


def _miscounted(scope: _Scope) -> list[Entry]:
    """Entries that show the wrong count of unpublished runs: only their ids, and the right count.

    These are the owners', and those that count the owners' runs too.
    """
    current = scope.widened_to(_seen_by(scope.owners)).entries()
    rows = current.values_list("id", "unpublished_runs", "owner", "task_set__version", *_AGENT)
    seen_by = _seen_by({owner_id for _, _, owner_id, *_ in rows})
    seen = scope.widened_to(seen_by)
    here = _unpublished(seen.runs())
    left_behind = _left_behind(seen)
    wrong = []
    for id_, shown, owner_id, version_id, *agent in rows:
        places = {version_id: here} | left_behind.get((owner_id, version_id, *agent), {})
        count = sum(
            made_at < until
            for made_on, attempts in places.items()
            for whose, until in seen_by[owner_id].items()
            for made_at in attempts.get((whose, made_on, *agent), ())
        )
        if count != shown:
            wrong.append(Entry(id=id_, unpublished_runs=count))
    return wrong


def _left_behind(scope: _Scope) -> dict[_Place, dict[int, _Attempts]]:
    """Where a run was carried to, the unpublished runs that stayed on each version on its way.

    Without them, fixing a check would show the best of many attempts as the only one.
    """
    copies = scope.runs().exclude(origin=None).order_by()
    moves = copies.values_list("origin__version", "owner", "version", *_AGENT).distinct()

    @cache
    def passed(old: int, new: int) -> set[int]:
        between = BenchmarkVersion.objects.filter(benchmark__versions=new, id__range=(old, new))
        return {old, *between.values_list("id", flat=True)} - {new}

    @cache
    def stayed(old: int, new: int) -> _Attempts:
        uploaded = scope._replace(versions=[old]).runs().filter(origin=None)
        return _unpublished(uploaded.exclude(carried_to__version=new))

    found: dict[_Place, dict[int, _Attempts]] = defaultdict(dict)
    for old, owner_id, new, *agent in moves:
        found[owner_id, new, *agent] |= {each: stayed(each, new) for each in passed(old, new)}
    return found


def _unpublished(runs: QuerySet[Run]) -> _Attempts:
    """Over all versions and settings of a harness, or a new label would hide the attempts."""
    # A launch's progress tells how it is going before any task has a result.
    cancelled_launch = Q(run_by_site=True, status=RunStatus.CANCELLED, origin=None)
    attempts = runs.filter(
        Q(status=RunStatus.GRADED) | _stopped_after_a_result() | cancelled_launch
    ).exclude(visibility=Visibility.PUBLISHED)
    found = defaultdict(list)
    for made_at, *key in attempts.values_list("created_at", "owner", "version", *_AGENT):
        found[tuple(key)].append(made_at)
    return found


def _seen_by(owner_ids: Collection[int | None]) -> _SeenBy:
    """Without it, someone could try many times under one name and publish under another."""
    joined = Membership.objects.filter(joined_at__isnull=False)
    members = joined.filter(team__in=owner_ids).values("person")
    memberships = joined.filter(Q(person__in=owner_ids) | Q(person__in=members)).order_by("id")
    people_in: dict[int | None, dict[int | None, datetime]] = defaultdict(dict)
    teams_of: dict[int | None, list[tuple[int, datetime]]] = defaultdict(list)
    for person, team, left_at in memberships.values_list("person", "team", "left_at"):
        people_in[team][person] = left_at or _STILL
        teams_of[person].append((team, left_at or _STILL))
    seen_by = {}
    for owner_id in owner_ids:
        people = {owner_id: _STILL} | people_in[owner_id]
        seen = seen_by[owner_id] = dict(people)
        for member, stayed_until in people.items():
            for team, left_at in teams_of[member]:
                until = min(stayed_until, left_at)
                seen[team] = max(until, seen.get(team, until))
    return seen_by


def _owned_by(owner_ids: Collection[int | None]) -> Q:
    """The operator's runs and rows have no owner."""
    named = Q(owner__in=owner_ids)
    return named | Q(owner=None) if None in owner_ids else named


def _stopped_after_a_result() -> Q:
    """Its owner has seen how it was going, here or on the version that it was carried from.

    One that a maintainer replaced or refunded is no try.
    """
    results = TaskResult.objects.exclude(outcome__in=[Outcome.MISSING, Outcome.LEFT_OUT])
    carried_again = Run.objects.filter(
        origin=OuterRef("origin"),
        version=OuterRef("version"),
        created_at__gt=OuterRef("created_at"),
    )
    excuses = [events.Tag.RUN_CARRIED_OVER, events.Tag.RUN_REFUNDED]
    return Q(
        Exists(results.filter(assessment__run=OuterRef("id")))
        | Exists(results.filter(assessment__run=OuterRef("origin"))) & ~Exists(carried_again),
        ~Exists(Event.objects.filter(run=OuterRef("id"), tag__in=excuses)),
        status__in=[RunStatus.CANCELLED, RunStatus.STALLED],
    )


def _live_scores(runs: QuerySet[Run]) -> list[Score]:
    return list(counted_scores(Score.objects.filter(assessment__run__in=runs)))


def counted_scores(scores: QuerySet[Score]) -> QuerySet[Score]:
    """Those that count in a row, oldest first, with all that it takes to average them."""
    return (
        scores.filter(assessment__is_live=True)
        .select_related("assessment__run__model", "task_set__version")
        .defer("assessment__run__warnings")
        .order_by("assessment__created_at")
    )


def by_row(scores: Iterable[Score]) -> dict[uuid.UUID, list[Score]]:
    rows = defaultdict(list)
    for score in scores:
        rows[row_id_of(score.assessment, score.task_set_id)].append(score)
    return rows


def entries_from(
    rows: Collection[tuple[uuid.UUID, Sequence[Score]]], ahead: Figures | None = None
) -> list[Entry]:
    """For each row's id and scores, their mean, not saved."""
    figures = dict(ahead or {})
    figures |= _figures_of([scores for _, scores in rows if _ids(scores) not in figures])
    return [_entry(row_id, scores, figures[_ids(scores)]) for row_id, scores in rows]


def _ids(scores: Sequence[Score]) -> frozenset[int]:
    return frozenset(score.id for score in scores)


def _entry(row_id: uuid.UUID, scores: Sequence[Score], figures: dict[str, Any]) -> Entry:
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
        **figures,
    )


class _Result(NamedTuple):
    task_id: int
    track: str
    unheard: bool
    row: ResultRow


def _figures_of(rows: Iterable[Sequence[Score]]) -> Figures:
    figures = {}
    for batch in _batches(rows):
        results = _results_of({score.assessment_id for scores in batch for score in scores})
        # One score already has its own effort, so its tasks' are read only to check the caps.
        attempts = effort.Attempts(
            score.assessment
            for scores in batch
            for score in scores
            if len(scores) > 1 or effort.has_caps(score.task_set.version)
        )
        for scores in batch:
            task_set, pooled = scores[0].task_set, [score.assessment for score in scores]
            held = [r for each in pooled for r in results[each.id] if task_set.holds(r.track)]
            figures[_ids(scores)] = _figures(scores, held, attempts.on(task_set, pooled))
    return figures


def _batches(rows: Iterable[Sequence[Score]]) -> Iterator[list[Sequence[Score]]]:
    batch, size = [], 0
    for scores in rows:
        batch.append(scores)
        size += len(scores) * scores[0].task_set.size
        if size >= _RESULTS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def _results_of(assessment_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, list[_Result]]:
    """By assessment, in the order of the tasks."""
    results = TaskResult.objects.filter(assessment__in=assessment_ids)
    counted = results.exclude(outcome=Outcome.LEFT_OUT).order_by("assessment_id", "task_id")
    found = defaultdict(list)
    for assessment_id, task_id, track, unheard, *row in counted.values_list(
        "assessment", "task", "task__track", "unheard", *RESULT_COLUMNS
    ):
        found[assessment_id].append(_Result(task_id, track, unheard, tuple(row)))
    return found


def _figures(
    scores: Sequence[Score], results: Sequence[_Result], attempts: Sequence[Effort | None]
) -> dict[str, Any]:
    task_set, assessment = scores[0].counted, scores[0].assessment
    full_pass = fmean(score.full_pass for score in scores)
    rows = [result.row for result in results]
    shares = _task_shares(rows, task_set)
    outcomes = Counter(outcome for outcome, *_ in rows)
    unheard = {result.task_id for result in results if result.unheard}
    if shares:
        tasks_passed = round(sum(shares["full_pass"] or []), 9)
    else:
        # A cited percentage is rounded; the count behind it is whole.
        tasks_passed = fmean(round(score.full_pass * task_set.size / 100) for score in scores)
    return {
        "runs": len(scores),
        "task_count": scores[0].task_count,
        "missing_results": outcomes[Outcome.MISSING] if results else None,
        "errored_results": outcomes[Outcome.ERRORED] if results else None,
        "unheard_tasks": len(unheard) if assessment.grader_id else 0,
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
