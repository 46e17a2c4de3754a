"""Decisions about publishing that reach past one run, to its copies and its repeats."""

from django.db import transaction
from django.db.models import Q

from leaderboard import publishing
from leaderboard.events import Tag
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import Membership, Run, RunStatus, User, Visibility
from leaderboard.results.entries import RowIdentity
from leaderboard.results.lineage import lineage_of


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
        publishing.request_review(run, None, "Carried over from a public run.")
    elif run.sent_by and not run.publish_asked_by:
        publishing.request_review(run, run.sent_by)
    else:
        publishing.publish(run, run.publish_asked_by or run.owner)


def repeats_of(run: Run) -> list[Run]:
    """The other attempts that this site made for the same row, in any launch. An upload has none.

    They are published and withdrawn as one, so that nobody can pick the good ones.
    """
    if not run.run_by_site:
        return []
    alike = Run.objects.filter(
        version=run.version_id, owner=run.owner_id, model=run.model_id, run_by_site=True
    )
    others = alike.exclude(status=RunStatus.CANCELLED).exclude(id=run.id).order_by("created_at")
    return [other for other in others if RowIdentity.of_run(other) == RowIdentity.of_run(run)]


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
    for each in (run, *_locked_repeats(run)):
        publishing.publish(each, actor, reason)


@transaction.atomic
def approve(run: Run, maintainer: User, reason: str = "", *, seen: str = "") -> None:
    """A repeat that is flagged still waits for its own review."""
    repeats = _locked_repeats(run)
    publishing.approve(run, maintainer, reason, seen=seen)
    for repeat in repeats:
        if repeat.visibility == Visibility.IN_REVIEW:
            publishing.publish(repeat, maintainer, reason)


@transaction.atomic
def decline(run: Run, maintainer: User, reason: str) -> None:
    repeats = _locked_repeats(run)
    publishing.decline(run, maintainer, reason)
    for repeat in repeats:
        publishing.withdraw(repeat, maintainer, reason)


@transaction.atomic
def withdraw(run: Run, actor: User, reason: str = "") -> None:
    """Also takes back the requests to publish its later copies. Public copies stay."""
    lock_person(run.owner)
    for each in (run, *_locked_repeats(run)):
        for copy in lock_runs(lineage_of(each)):
            if copy.created_at > each.created_at and copy.visibility != Visibility.PUBLISHED:
                publishing.withdraw(copy, actor, reason)
        publishing.withdraw(each, actor, reason)
