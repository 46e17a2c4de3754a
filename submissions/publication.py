"""Decisions about publishing that reach past one run, to its copies and its repeats."""

from django.db import transaction
from django.db.models import Q

from leaderboard import publishing
from leaderboard.events import Tag
from leaderboard.locks import lock, lock_person, lock_runs
from leaderboard.models import Membership, Run, RunStatus, User, Visibility
from leaderboard.results.entries import RowIdentity
from leaderboard.results.lineage import lineage_of, origin_of


def is_wanted_public(run: Run) -> bool:
    """Whether a copy of this run on another version should go to the board too.

    The last decision counts, on whichever version it was made. Only the owner undoes their own.
    """
    if not run.is_finished:
        return run.publish_when_graded
    if run.visibility not in (Visibility.PUBLISHED, Visibility.IN_REVIEW):
        return False
    made = publishing.decisions().filter(run__in=lineage_of(run))
    members = Membership.objects.filter(team=run.owner_id, joined_at__isnull=False)
    by_owner = Q(actor=run.owner) | Q(actor__in=members.values("person"))
    latest = made.last(), made.filter(by_owner).last()
    return not any(event and event.tag in (Tag.RUN_WITHDRAWN, Tag.RUN_DECLINED) for event in latest)


def publish_as_asked(run: Run) -> None:
    """For a locked run that has just been graded."""
    if lineage_of(run).filter(visibility=Visibility.PUBLISHED).exists():
        # Its public score may change, so a maintainer sees the preview first, whoever owns it.
        publishing.request_review([run], None, "Carried over from a public run.")
    else:
        publishing.publish(run, run.asker)


def repeats_of(*runs: Run) -> list[Run]:
    """The other attempts that this site made for the same rows, in any launch. An upload has none.

    They are published and withdrawn as one, so that nobody can pick the good ones. The runs are of
    one owner and one version.
    """
    if not (rows := {RowIdentity.of_run(run) for run in runs if run.run_by_site}):
        return []
    alike = Run.objects.filter(
        version=runs[0].version_id,
        owner=runs[0].owner_id,
        model__in={row.model_id for row in rows},
        run_by_site=True,
    )
    others = alike.exclude(status=RunStatus.CANCELLED).exclude(id__in=[run.id for run in runs])
    return [other for other in others.order_by("created_at") if RowIdentity.of_run(other) in rows]


def lock_launched(owner: User | None, benchmark_id: int) -> None:
    """All the runs that a decision about a launched run can reach."""
    lock_person(owner)
    lock_runs(Run.objects.filter(owner=owner, version__benchmark=benchmark_id, run_by_site=True))


def _locked_repeats(run: Run) -> list[Run]:
    if run.run_by_site:
        lock_launched(run.owner, run.version.benchmark_id)
    return repeats_of(run)


@transaction.atomic
def publish(run: Run, actor: User, reason: str = "") -> None:
    repeats = _locked_repeats(run)
    lock(run)
    publishing.publish_all([run, *repeats], actor, reason)


@transaction.atomic
def approve(run: Run, maintainer: User, reason: str = "", *, seen: str = "") -> None:
    """A repeat that is flagged still waits for its own review."""
    repeats = _locked_repeats(run)
    publishing.approve(run, maintainer, reason, seen=seen)
    waiting = [repeat for repeat in repeats if repeat.visibility == Visibility.IN_REVIEW]
    publishing.publish_all(waiting, maintainer, reason)


@transaction.atomic
def decline(run: Run, maintainer: User, reason: str) -> None:
    repeats = _locked_repeats(run)
    publishing.decline(run, maintainer, reason)
    publishing.withdraw_all(repeats, maintainer, reason)


@transaction.atomic
def withdraw(run: Run, actor: User, reason: str = "") -> None:
    """Also takes back the requests to publish its later copies. Public copies stay."""
    lock_person(run.owner)
    runs = [run, *_locked_repeats(run)]
    relatives = lock_runs(lineage_of(*runs))
    lock(run)
    copies = [
        copy
        for copy in relatives
        if copy.visibility != Visibility.PUBLISHED
        and copy not in runs
        and any(_is_later_copy(copy, each) for each in runs)
    ]
    publishing.withdraw_all(copies + runs, actor, reason)


def _is_later_copy(copy: Run, run: Run) -> bool:
    return origin_of(copy) == origin_of(run) and copy.created_at > run.created_at
