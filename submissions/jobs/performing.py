"""Do one job, and record how it ended."""

import logging
import traceback

from django.db import transaction

from fullpass_formats.control_characters import without_controls
from grading.faults import PlatformFault, Stopped
from grading.sandbox.scratch import remove_orphans
from leaderboard.connections import release_connection
from leaderboard.locks import lock
from submissions.jobs import counters
from submissions.jobs.dispatch import dispatch
from submissions.jobs.job_logging import logged
from submissions.jobs.leases import Lease, await_database, in_seconds, shutting_down
from submissions.jobs.settling import resume, settle
from submissions.jobs.task_grading import grade_one_task
from submissions.models import Job
from submissions.uploads.validation import validate_upload

logger = logging.getLogger(__name__)

FAULTS_BEFORE_STALLING = 3
LONGEST_PAUSE_SECONDS = 15 * 60


def perform(job_id: int) -> None:
    lease = None if shutting_down.is_set() else Lease.claim(job_id)
    if lease is None:
        return
    job = lease.job
    with logged(job):
        try:
            _attempt(lease)
        except Stopped:
            # The job has been cancelled, or has passed to another worker.
            lease.report_alive()
        settle(job.run)


def _attempt(lease: Lease) -> None:
    job = lease.job
    work = validate_upload if job.queue == Job.Queue.VALIDATION else grade_one_task
    try:
        with lease.kept_alive():
            dispatch(job.run.owner_id, job.queue)
            release_connection()
            remove_orphans()
            await_database()
            work(lease)
    except Stopped:
        with lease.ending(Job.State.WAITING):
            logger.info("Handed back %s", job)
    except PlatformFault as fault:
        _hold_back(lease, fault)
    except Exception:
        logger.exception("Unexpected failure in %s", job)
        message = "Something failed on our side. It does not count against the run."
        _hold_back(lease, PlatformFault(message, traceback.format_exc()))
    else:
        if job.stalled:
            # The cause of the stall is fixed, so jobs with the same fault are retried now.
            with transaction.atomic():
                lock(job.run)
                resume(job.run.jobs.filter(fault_code=job.fault_code).exclude(due_at=None))


def _hold_back(lease: Lease, fault: PlatformFault) -> None:
    """Record a fault of ours, and retry after a growing pause if a retry can help."""
    faults = lease.job.faults + 1
    stalled = faults >= FAULTS_BEFORE_STALLING or not fault.transient
    pause = min(LONGEST_PAUSE_SECONDS, 2 ** min(faults, 10) * (1 if fault.transient else 30))
    waits = fault.waits_for_maintainer or (stalled and fault.costs_tokens)
    with lease.ending(
        Job.State.WAITING,
        faults=faults,
        stalled=stalled,
        due_at=None if waits else in_seconds(pause),
        fault_code=fault.code,
        fault_message=without_controls(str(fault)),
        fault_detail=without_controls(fault.detail),
    ):
        counters.count_fault(fault.code)
        if faults == 1 or fault.transient:
            logger.warning("Held back %s for %s s: %s", lease.job, pause, fault)
