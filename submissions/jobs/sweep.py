"""Mend what brokers and workers lose. Any number of sweeps may run at once."""

import logging

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from leaderboard.models import Assessment, Run, RunStatus
from submissions import uploads
from submissions.jobs.dispatch import dispatch_all
from submissions.jobs.leases import in_seconds
from submissions.jobs.settling import settle
from submissions.models import Job, Regrade

logger = logging.getLogger(__name__)

RESEND_SECONDS = 20
LOST_WORKERS_BEFORE_STALLING = 3


def sweep() -> None:
    _reclaim_expired_leases()
    uploads.expire_abandoned()
    # A message that nobody has acted on may be lost. A second one does no harm.
    waiting = Job.objects.filter(state=Job.State.WAITING)
    waiting.filter(sent_at__lt=in_seconds(-RESEND_SECONDS)).update(sent_at=None)
    dispatch_all()
    under_way = [RunStatus.VALIDATING, RunStatus.GRADING, RunStatus.STALLED]
    drafts = Assessment.objects.filter(regrades__state=Regrade.State.OPEN, finished_at=None)
    for run in Run.objects.filter(Q(status__in=under_way) | Q(id__in=drafts.values("run"))):
        settle(run)


@transaction.atomic
def _reclaim_expired_leases() -> None:
    expired = Job.objects.filter(state=Job.State.RUNNING, lease_until__lt=Now())
    released = {
        "state": Job.State.WAITING,
        "lease_until": None,
        "stage": "",
        "lost_workers": F("lost_workers") + 1,
    }
    fatal = expired.filter(lost_workers__gte=LOST_WORKERS_BEFORE_STALLING - 1).update(
        **released,
        stalled=True,
        due_at=None,
        fault_code="workers_lost",
        fault_message="Workers keep dying on this task. It waits for a maintainer to retry it.",
    )
    if lost := fatal + expired.update(**released):
        logger.warning("Took back %s jobs from workers that stopped answering", lost)


def wake_stalled_jobs() -> None:
    """For a worker that starts: it may bring the judge or the program that was missing."""
    Job.objects.filter(state=Job.State.WAITING, stalled=True, due_at__gt=Now()).update(due_at=Now())
