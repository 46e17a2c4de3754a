"""Decisions about publishing that reach past one run, to its copies on other versions."""

from django.db import transaction
from django.db.models import Q

from leaderboard import publishing
from leaderboard.events import Tag
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import Membership, Run, User, Visibility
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


@transaction.atomic
def withdraw(run: Run, actor: User, reason: str = "") -> None:
    """Also takes back the requests to publish its later copies. Public copies stay."""
    lock_person(run.owner)
    relatives = lock_runs(lineage_of(run))
    for copy in relatives:
        if copy.created_at > run.created_at and copy.visibility != Visibility.PUBLISHED:
            publishing.withdraw(copy, actor, reason)
    publishing.withdraw(run, actor, reason)
