"""Grade runs again with the workers' present grader, preview the ranks, then apply or discard."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from django.core.cache import cache
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, Sum

from fullpass_formats.grades.results import Usage
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.benchmarks.task_settings import task_settings
from leaderboard.caching import revisions
from leaderboard.events import Tag
from leaderboard.locks import lock_grader, lock_runs
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    Criterion,
    Entry,
    Event,
    Grader,
    Provenance,
    Run,
    RunStatus,
    Solution,
    User,
    Visibility,
)
from leaderboard.publishing import refuse_scripted
from leaderboard.results.assessments import make_live
from leaderboard.results.entries import refresh_rows
from leaderboard.reviews import corrections, disputes
from submissions.jobs.judges import TOKEN_KINDS
from submissions.jobs.settling import retry, settle
from submissions.jobs.task_grading import queue_grading
from submissions.models import Job, Regrade, TokenUse

# This bounds the memory that queueing a large board takes.
_JOBS_AT_ONCE = 100_000
_BOUND_FOR_BOARD = (Visibility.PUBLISHED, Visibility.IN_REVIEW)
_ALTER_A_PREVIEW = (
    *(Tag.RUN_REVIEW_REQUESTED, Tag.RUN_PUBLISHED, Tag.RUN_WITHDRAWN),
    *(Tag.VERDICT_CORRECTED, Tag.CORRECTION_WITHDRAWN, Tag.REGRADE_STARTED, Tag.REGRADE_APPLIED),
)


def _graded_here() -> QuerySet[Run]:
    runs = Run.objects.filter(status=RunStatus.GRADED, assessment__provenance=Provenance.GRADED)
    # A deleted account's apps are gone.
    return runs.exclude(owner__is_active=False, owner__suspended_at=None)


def bound_for_board() -> QuerySet[Run]:
    """The runs that can be regraded, and are public or wait for review."""
    return _graded_here().filter(visibility__in=_BOUND_FOR_BOARD)


def runs_to_regrade(version: BenchmarkVersion, run: Run | None = None) -> QuerySet[Run]:
    """One run, or else the version's whole board."""
    runs = _graded_here().filter(id=run.id) if run else bound_for_board()
    return runs.filter(version=version)


def under_way(version: BenchmarkVersion, run: Run | None = None) -> Regrade | None:
    """The open regrade that covers this run, or else this whole board."""
    regrades = version.regrades.filter(state=Regrade.State.OPEN)
    return (regrades.filter(drafts__run=run) if run else regrades.filter(whole_board=True)).first()


@transaction.atomic
def start(version: BenchmarkVersion, actor: User, run: Run | None = None) -> Regrade:
    """Asking again while a regrade is open gives that one, so that nothing is paid for twice."""
    runs = lock_runs(runs_to_regrade(version, run))
    if regrade := under_way(version, run):
        return regrade
    if not runs:
        message = "There is nothing to regrade: only runs that this site graded can be."
        raise InvalidInput.because("nothing_to_regrade", message)
    events.record(Tag.REGRADE_STARTED, run or version.benchmark, actor)
    regrade = version.regrades.create(whole_board=run is None)
    _add_drafts(regrade, runs)
    return regrade


def _add_drafts(regrade: Regrade, runs: Sequence[Run]) -> None:
    together = max(1, _JOBS_AT_ONCE // regrade.version.tasks.count())
    for start in range(0, len(runs), together):
        regrade.drafts.add(*queue_grading(*runs[start : start + together], is_draft=True))
    # No worker will finish a draft that has no job.
    for draft in regrade.drafts.filter(jobs=None, finished_at=None):
        settle(draft.run)


def late_runs(regrade: Regrade) -> QuerySet[Run]:
    """Runs sent to the board since its regrade began, which applying it would take off again."""
    if not regrade.whole_board:
        return Run.objects.none()
    graded = Assessment.objects.filter(is_live=True, grader=new_grader(regrade))
    return (
        runs_to_regrade(regrade.version)
        .exclude(id__in=regrade.drafts.values("run"))
        .exclude(id__in=graded.values("run"))
    )


@transaction.atomic
def add_late_runs(regrade: Regrade, actor: User) -> None:
    _set_state(regrade, Regrade.State.OPEN)
    if runs := lock_runs(late_runs(regrade)):
        _add_drafts(regrade, runs)
        events.record_for_all(Tag.REGRADE_STARTED, runs, actor, f"Added to regrade {regrade.id}")


def retry_stalled(regrade: Regrade, actor: User) -> None:
    """Each run goes alone, so that none is locked while the others are."""
    stalled = Job.objects.filter(
        assessment__regrades=regrade, state=Job.State.WAITING, stalled=True
    )
    for run in Run.objects.filter(id__in=stalled.values("run")):
        retry(run, actor)


def changes_since_start(regrade: Regrade) -> int:
    """It rises with each event that can alter the preview, so it tells a page that is outdated."""
    return Event.objects.filter(
        run__version__benchmark=regrade.version.benchmark_id,
        tag__in=_ALTER_A_PREVIEW,
        created_at__gt=regrade.created_at,
    ).count()


def lacking_current_grader(runs: Sequence[Run]) -> set[UUID]:
    """Those of the runs that the lack of a grade by its grader keeps off the default board."""
    graded = Assessment.objects.filter(
        run=OuterRef("id"), grader=OuterRef("version__current_grader"), is_live=True
    )
    lacking = Run.objects.filter(
        ~Exists(graded),
        id__in=[run.id for run in runs],
        visibility__in=_BOUND_FOR_BOARD,
        assessment__provenance=Provenance.GRADED,
        version__current_grader__isnull=False,
    )
    return set(lacking.values_list("id", flat=True))


def new_grader(regrade: Regrade) -> Grader:
    """Refuses a regrade that cannot go live yet."""
    if regrade.drafts.filter(finished_at=None).exists():
        raise InvalidInput.because("unfinished", "Some runs are still being graded.")
    graders = Grader.objects.filter(assessments__regrades=regrade).distinct()
    if len(graders) != 1:
        message = "The workers' judge changed meanwhile. Discard this regrade and start another."
        raise InvalidInput.because("mixed_graders", message)
    return graders[0]


def _set_state(regrade: Regrade, state: Regrade.State) -> None:
    """Also locks the regrade. Refuses one that is no longer open."""
    if not Regrade.objects.filter(id=regrade.id, state=Regrade.State.OPEN).update(state=state):
        raise InvalidInput.because("closed", "This regrade was already applied or discarded.")
    regrade.state = state


@transaction.atomic
def apply(regrade: Regrade, actor: User, changes_seen: int = 0) -> None:
    """The earlier assessments keep their URLs, and an earlier grader keeps its board.

    `changes_seen` is what `changes_since_start` gave before the maintainer's preview was made.
    """
    _set_state(regrade, Regrade.State.APPLIED)
    grader = new_grader(regrade)
    refuse_scripted(grader)
    lock_runs(Run.objects.filter(id__in=regrade.drafts.values("run")))
    lock_grader(grader.id)
    revisions.bump(regrade.version.benchmark_id)
    if changes_since_start(regrade) != changes_seen:
        message = "A run or a verdict has changed since you opened it. Read the preview again."
        raise InvalidInput.because("stale", f"This preview is out of date. {message}")
    drafts = list(regrade.drafts.select_related("run"))
    for draft in drafts:
        make_live(draft)
        corrections.apply_standing(draft.run)
        disputes.follow_regrade(draft.run, grader)
    runs = [draft.run for draft in drafts]
    refresh_rows(runs, Entry.Change.CORRECTED)
    events.record_for_all(Tag.REGRADE_APPLIED, runs, actor, str(grader))
    if regrade.whole_board:
        BenchmarkVersion.objects.filter(id=regrade.version_id).update(current_grader=grader)


@transaction.atomic
def discard(regrade: Regrade, actor: User) -> None:
    _set_state(regrade, Regrade.State.DISCARDED)
    lock_runs(Run.objects.filter(id__in=regrade.drafts.values("run")))
    jobs = Job.objects.filter(assessment__regrades=regrade, state__in=Job.UNFINISHED)
    jobs.update(state=Job.State.CANCELLED, checkpoint="")
    events.record(Tag.REGRADE_DISCARDED, regrade.version.benchmark, actor)


@dataclass(frozen=True)
class TokenEstimate:
    # The tasks that go to a model judge, over all the runs.
    judged_tasks: int
    # How many earlier gradings of a task it rests on. With none, there is no estimate.
    gradings: int = 0
    tokens: int = 0
    # The part of `tokens` that is output, which costs the most.
    output: int = 0


def estimate_tokens(runs: QuerySet[Run]) -> TokenEstimate:
    """By the mean of the same benchmarks' judged tasks, retries included, or else the site's."""
    unchecked = Criterion.objects.filter(has_check=False).values("task")
    tasks = Solution.objects.filter(run__in=runs, task__in=unchecked).count()
    if not tasks:
        return TokenEstimate(0)
    # An unfinished grading has not spent all that it will.
    anywhere = TokenUse.objects.filter(assessment__finished_at__isnull=False)
    here = anywhere.filter(task__version__benchmark__in=runs.values("version__benchmark"))
    for uses in (here, anywhere):
        sums = uses.aggregate(**{f"all_{kind}": Sum(kind) for kind in TOKEN_KINDS})
        if (spent := Usage(*sums.values())).total:
            gradings = uses.values("assessment", "task").annotate(Count("id")).count()
            share = tasks / gradings
            output = round((spent.output or 0) * share)
            return TokenEstimate(tasks, gradings, round(spent.total * share), output)
    return TokenEstimate(tasks)


def outdated_grades() -> list[tuple[BenchmarkVersion, list[Run]]]:
    """Each run has the counts `passed` and `not_passed`, of the tasks that were really graded."""
    # A correction copies its results, so the jobs belong to the last grading before it.
    gradings = Assessment.objects.filter(run=OuterRef("id"), corrects=None, is_draft=False)
    old_jobs = Job.objects.filter(assessment=OuterRef("grading"), state=Job.State.DONE, release="")
    runs = (
        bound_for_board()
        .annotate(grading=Subquery(gradings.order_by("-created_at").values("id")[:1]))
        .filter(Exists(old_jobs))
    )
    versions = BenchmarkVersion.objects.filter(id__in=runs.values("version"))
    ungraded = Q(assessment__results__outcome__in=[Outcome.MISSING, Outcome.OVER_CAP])
    complete = Q(assessment__results__full_pass=True)
    counted = (
        runs.filter(version__in=[version for version in versions if _has_suites(version)])
        .annotate(
            passed=Count("assessment__results", filter=complete),
            not_passed=Count("assessment__results", filter=~complete & ~ungraded),
        )
        .select_related("version__benchmark", "model", "harness_version__harness", "owner")
        .order_by("-version_id", "created_at")
    )
    return [(version, list(found)) for version, found in groupby(counted, attrgetter("version"))]


def _has_suites(version: BenchmarkVersion) -> bool:
    def look() -> bool:
        return any(task_settings(task).tests for task in version.tasks.exclude(tree=""))

    # Versions are frozen, and this reads two files for each task.
    return bool(cache.get_or_set(f"has-suites:{version.digest}", look, timeout=None))
