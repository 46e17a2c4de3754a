"""Recover lost jobs and messages. Any number of sweeps may run at once."""

import logging

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from leaderboard.accounts.run_mail import link_for, send_to
from leaderboard.models import Assessment, Run, RunStatus, User
from submissions.imports.jobs import sweep_imports
from submissions.jobs import counters
from submissions.jobs.dispatch import dispatch_all, messages_held, queues
from submissions.jobs.leases import in_seconds
from submissions.jobs.settling import settle
from submissions.models import Job, Regrade
from submissions.uploads import parts

logger = logging.getLogger(__name__)


def alert_workers_lost(job: Job) -> None:
    assert job.run, "An import fails instead of waiting for a maintainer."
    work = f"task {job.task.key}" if job.task else "the validation"
    text = f"{job.lost_workers} workers died on {work} of run {job.run_id}. Find out why, then"
    logger.error("%s retry it at %s%s", text, settings.SITE_URL, job.run.get_absolute_url())
    subject = f"Run {job.run_id} waits for a maintainer"
    for user in User.objects.filter(is_maintainer=True).exclude(email=""):
        send_to(user, subject, f"{text} retry it at {link_for(user, job.run)}")


RESEND_SECONDS = 10


def sweep() -> None:
    for job in _reclaim_expired_leases():
        if job.run:
            alert_workers_lost(job)
            _settle(job.run)
    for queue in queues():
        _forget_lost_messages(queue)
    dispatch_all()
    for run in _unsettled_runs():
        _settle(run)
    parts.expire_abandoned()
    sweep_imports()
    counters.note_run(counters.SWEEP)


def _settle(run: Run) -> None:
    try:
        settle(run)
    # One run that cannot be settled must not hold up those behind it.
    except Exception:
        logger.exception("Run %s could not be settled; the next sweep tries again", run.id)


def _unsettled_runs() -> list[Run]:
    """The runs whose status disagrees with their jobs, found with one query."""
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
    held_back = Exists(unfinished.filter(run=OuterRef("id"), stalled=True))
    idle = ~Exists(unfinished.filter(run=OuterRef("id")))
    moving = Q(status__in=[RunStatus.VALIDATING, RunStatus.GRADING])
    drafts = Assessment.objects.filter(
        ~Exists(unfinished.filter(assessment=OuterRef("id"))),
        regrades__state=Regrade.State.OPEN,
        finished_at=None,
    )
    return list(
        Run.objects.filter(
            (moving & (held_back | idle))
            | (Q(status=RunStatus.STALLED) & ~held_back)
            | Q(id__in=drafts.values("run"))
        )
    )


def _seize(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Lock the jobs that are not locked already. Waiting for the rest could deadlock or hang."""
    free = jobs.select_for_update(skip_locked=True).values_list("id", flat=True)
    return Job.objects.filter(id__in=list(free))


def _reclaim_expired_leases() -> list[Job]:
    """Put jobs with an expired lease back in the queue. Returns those that are now stalled."""
    with transaction.atomic():
        expired = _seize(Job.objects.filter(state=Job.State.RUNNING, lease_until__lt=Now()))
        lost = expired.update(
            state=Job.State.WAITING,
            lease_until=None,
            # The wait starts again, or the time that the job ran would count as waiting.
            due_at=Now(),
            stage="",
            lost_workers=F("lost_workers") + 1,
        )
        fatal = expired.filter(lost_workers__gte=Job.MOST_LOST_WORKERS)
        fatal.update(
            stalled=True,
            due_at=None,
            fault_code="workers_lost",
            fault_message="Workers keep dying on this task. It waits for a maintainer to retry it.",
        )
        stalled = list(fatal.select_related("run", "task"))
    if lost:
        counters.count_fault("workers_lost", lost)
        logger.warning("Took back %s jobs from workers that stopped answering", lost)
    return stalled


def _forget_lost_messages(queue: str) -> None:
    """Mark old messages for sending again, but only if the broker holds fewer than were sent.

    Otherwise copies would pile up while the workers are busy.
    """
    sent = Job.objects.filter(state=Job.State.WAITING, queue=queue).exclude(sent_at=None)
    unanswered = sent.filter(sent_at__lt=in_seconds(-RESEND_SECONDS))
    if unanswered.exists() and messages_held(queue) < sent.count():
        with transaction.atomic():
            _seize(unanswered).update(sent_at=None)


@transaction.atomic
def wake_stalled_jobs() -> None:
    """Retry stalled jobs when a worker starts, since it may have the missing judge or program."""
    paused = Job.objects.filter(
        Q(due_at__gt=Now()) | Q(due_at=None),
        state=Job.State.WAITING,
        stalled=True,
        costly_faults__lt=Job.MOST_COSTLY_FAULTS,
        lost_workers__lt=Job.MOST_LOST_WORKERS,
    )
    _seize(paused).update(due_at=Now())
