"""Do one job, and record how it ended."""

import logging
import traceback

from django.db import transaction

from fullpass_formats.control_characters import without_controls
from grading.faults import PlatformFault, Stopped
from grading.sandbox.scratch import remove_orphans
from leaderboard.connections import release_connection
from leaderboard.locks import lock
from leaderboard.masking import masked
from leaderboard.outages import outage_behind
from submissions.imports.jobs import fail_given_up, store_import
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
        if job.run:
            settle(job.run)
        else:
            fail_given_up()


def _work(lease: Lease) -> None:
    if lease.job.import_job_id:
        store_import(lease)
    elif lease.job.queue == Job.Queue.VALIDATION:
        validate_upload(lease)
    elif lease.job.runs_agent:
        # No other worker should wait for the gateway to be imported.
        from submissions.launches.solving import solve_one_task

        solve_one_task(lease)
    else:
        grade_one_task(lease)


def _attempt(lease: Lease) -> None:
    job = lease.job
    try:
        with lease.kept_alive():
            dispatch(job.run.owner_id if job.run else None, job.queue)
            release_connection()
            remove_orphans()
            await_database()
            _work(lease)
    except Stopped:
        with lease.ending(Job.State.WAITING):
            logger.info("Handed back %s", job)
    except Exception as error:
        fault = error if isinstance(error, PlatformFault) else _unexpected(error, job)
        _hold_back(lease, fault, paid=_has_paid(lease))
    else:
        if job.stalled and job.run:
            # The cause of the stall is fixed, so jobs with the same fault are retried now.
            with transaction.atomic():
                lock(job.run)
                resume(job.run.jobs.filter(fault_code=job.fault_code).exclude(due_at=None))


def _has_paid(lease: Lease) -> bool:
    await_database()
    calls = lease.job.calls.filter(attempt=lease.job.attempt, cost__gt=0)
    return lease.has_paid_a_judge or calls.exists()


def _unexpected(error: Exception, job: Job) -> PlatformFault:
    logger.error("Unexpected failure in %s", job, exc_info=error)
    message = "Something failed on our side. It does not count against the run."
    fault = PlatformFault(message, "".join(traceback.format_exception(error)))
    fault.is_outage = outage_behind(error) is not None
    return fault


def _hold_back(lease: Lease, fault: PlatformFault, *, paid: bool) -> None:
    """Record a fault of ours, and retry after a growing pause until the job has had its tries.

    Only a try that paid no model and met an outage, or a lack that the operator must fix, is cheap.
    """
    is_cheap = not paid and (fault.is_outage or not fault.transient)
    faults, costly = lease.job.faults + 1, lease.job.costly_faults + (not is_cheap)
    if fault.waits_for_maintainer:
        costly = Job.MOST_COSTLY_FAULTS
    waits = costly >= Job.MOST_COSTLY_FAULTS or faults >= Job.MOST_FAULTS
    pause = min(LONGEST_PAUSE_SECONDS, 2 ** min(faults, 10) * (1 if fault.transient else 30))
    with lease.ending(
        Job.State.WAITING,
        faults=faults,
        costly_faults=costly,
        stalled=waits or faults >= FAULTS_BEFORE_STALLING or not fault.transient,
        due_at=None if waits else in_seconds(pause),
        fault_code=fault.code,
        fault_message=without_controls(str(fault)),
        fault_detail=masked(without_controls(fault.detail)),
    ):
        counters.count_fault(fault.code)
        if waits:
            logger.error("Gave up on %s after %s faults: %s", lease.job, faults, fault)
        elif faults == 1 or fault.transient:
            logger.warning("Held back %s for %s s: %s", lease.job, pause, fault)
