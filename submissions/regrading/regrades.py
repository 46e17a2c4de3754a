"""Grade runs again with the workers' present grader, preview the ranks, then apply or discard."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from django.db import transaction

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.caching import revisions
from leaderboard.locks import lock
from leaderboard.models import (
    BenchmarkVersion,
    Entry,
    Grader,
    Provenance,
    Run,
    RunStatus,
    Score,
    TaskSet,
    User,
    Visibility,
)
from leaderboard.publishing import refuse_scripted
from leaderboard.results.assessments import make_live
from leaderboard.results.entries import refresh_entries
from leaderboard.results.row_identity import RowIdentity
from leaderboard.statistics.ranks import ranks
from submissions.jobs.settling import settle
from submissions.jobs.task_grading import queue_grading
from submissions.models import Job, Regrade

_BOUND_FOR_BOARD = (Visibility.PUBLISHED, Visibility.IN_REVIEW)


@transaction.atomic
def start(version: BenchmarkVersion, actor: User, run: Run | None = None) -> Regrade:
    """Regrade one run, or else every run of the version that is published or waits for review."""
    runs = version.runs.filter(status=RunStatus.GRADED, assessment__provenance=Provenance.GRADED)
    # A deleted account's apps are gone.
    runs = runs.exclude(owner__is_active=False)
    runs = runs.filter(id=run.id) if run else runs.filter(visibility__in=_BOUND_FOR_BOARD)
    # In the order in which `apply` locks them.
    runs = runs.order_by("id")
    if not runs:
        message = "There is nothing to regrade: only runs that were graded here can be."
        raise InvalidInput.because("nothing_to_regrade", message)
    regrade = version.regrades.create(whole_board=run is None)
    regrade.drafts.set([queue_grading(each, is_draft=True) for each in runs])
    for each in runs:
        settle(each)
    events.record(events.Tag.REGRADE_STARTED, run or version.benchmark, actor)
    return regrade


def missing_grader(run: Run) -> Grader | None:
    """The board's current grader, if the lack of its grade keeps this run off the default board."""
    grader = run.version.current_grader
    graded_here = run.assessment is not None and run.assessment.provenance == Provenance.GRADED
    if grader is None or not graded_here or run.visibility not in _BOUND_FOR_BOARD:
        return None
    return None if run.assessments.filter(grader=grader, is_live=True).exists() else grader


def new_grader(regrade: Regrade) -> Grader:
    """Refuses a regrade that cannot go live yet."""
    if regrade.drafts.filter(finished_at=None).exists():
        raise InvalidInput.because("unfinished", "Some runs are still being graded.")
    graders = Grader.objects.filter(assessments__regrades=regrade).distinct()
    if len(graders) != 1:
        message = "The workers' judge changed meanwhile. Discard this regrade and start another."
        raise InvalidInput.because("mixed_graders", message)
    return graders[0]


def _close(regrade: Regrade, state: Regrade.State) -> None:
    if not Regrade.objects.filter(id=regrade.id, state=Regrade.State.OPEN).update(state=state):
        raise InvalidInput.because("closed", "This regrade was already applied or discarded.")
    regrade.state = state


@transaction.atomic
def apply(regrade: Regrade, actor: User) -> None:
    """The earlier assessments keep their URLs, and an earlier grader keeps its board."""
    _close(regrade, Regrade.State.APPLIED)
    grader = new_grader(regrade)
    refuse_scripted(grader)
    drafts = list(regrade.drafts.select_related("run").order_by("run_id"))
    for draft in drafts:
        lock(draft.run)
    regrade.drafts.update(is_draft=False)
    for draft in drafts:
        make_live(draft)
    for draft in drafts:
        refresh_entries(draft.run, Entry.Change.CORRECTED)
        events.record(events.Tag.REGRADE_APPLIED, draft.run, actor, str(grader))
    if regrade.whole_board:
        revisions.bump(regrade.version.benchmark_id)
        BenchmarkVersion.objects.filter(id=regrade.version_id).update(current_grader=grader)


@transaction.atomic
def discard(regrade: Regrade, actor: User) -> None:
    _close(regrade, Regrade.State.DISCARDED)
    jobs = Job.objects.filter(assessment__regrades=regrade, state__in=Job.UNFINISHED)
    jobs.update(state=Job.State.CANCELLED, checkpoint="")
    events.record(events.Tag.REGRADE_DISCARDED, regrade.version.benchmark, actor)


@dataclass(frozen=True)
class Standing:
    # One of the runs behind the row, for its model and harness.
    run: Run
    rank: int | None
    full_pass: float
    strict: float


@dataclass(frozen=True)
class RankChange:
    """A side is None where the row is not on that board."""

    run: Run
    before: Standing | None
    after: Standing | None


def preview(regrade: Regrade) -> list[RankChange]:
    """The board that would show the new grades, beside the one that it would replace."""
    grader = new_grader(regrade)
    scores = Score.objects.filter(
        task_set__version=regrade.version,
        task_set__key=TaskSet.ALL,
        assessment__run__visibility=Visibility.PUBLISHED,
    ).select_related("assessment__run__model", "assessment__run__harness_version__harness")
    live = scores.filter(assessment__is_live=True)
    shown = regrade.version.current_grader if regrade.whole_board else grader
    drafts = scores.filter(assessment__regrades=regrade)
    kept = live.filter(assessment__grader=grader).exclude(
        assessment__run__in=drafts.values("assessment__run")
    )
    before = _standings(live.filter(assessment__grader=shown) if shown else [])
    after = _standings([*kept, *drafts])
    return [
        RankChange(standing.run, before.get(row), after.get(row))
        for row, standing in (after | before).items()
    ]


def _standings(scores: Iterable[Score]) -> dict[RowIdentity, Standing]:
    """Best first."""
    by_row = defaultdict(list)
    for score in scores:
        by_row[RowIdentity.of_run(score.assessment.run)].append(score)
    means = {
        row: (fmean(s.full_pass for s in group), fmean(s.strict or 0 for s in group))
        for row, group in by_row.items()
    }
    order = sorted(means, key=means.__getitem__, reverse=True)
    places = ranks([means[row][0] for row in order])
    return {
        row: Standing(by_row[row][0].assessment.run, place, *means[row])
        for row, place in zip(order, places, strict=True)
    }
