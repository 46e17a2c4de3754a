"""A worker's hold on a job: claimed by one UPDATE, renewed while it works, checked on commit."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from grading.faults import Stopped
from leaderboard.connections import release_connection
from leaderboard.locks import lock
from leaderboard.models import Run
from submissions.jobs import counters
from submissions.jobs.dispatch import consumed_queues, due_jobs
from submissions.models import Job

logger = logging.getLogger(__name__)

# Set when this worker is told to stop: its jobs are then handed back.
shutting_down = threading.Event()
_RELEASE = version("fullpass")


def in_seconds(seconds: float) -> Any:
    """A time that many seconds from now, by the database's clock, which all workers share."""
    return Now() + timedelta(seconds=seconds)


def await_database() -> None:
    """Take a live connection. Waits out a restart or a busy pool, so that neither costs work."""
    while not connection.in_atomic_block:
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
            return
        except DatabaseError as error:
            logger.warning("Waiting for the database: %s", error)
            connection.close()
            if shutting_down.wait(1):
                raise


class Lease:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.has_paid_a_judge = False
        self._lost = threading.Event()

    @classmethod
    def claim(cls, job_id: int) -> "Lease | None":
        """Returns None if the job is taken, done or not due, as when a message arrives twice."""
        await_database()
        with transaction.atomic():
            claimed = (
                due_jobs()
                .filter(id=job_id)
                .update(
                    state=Job.State.RUNNING,
                    attempt=F("attempt") + 1,
                    lease_until=in_seconds(settings.JOB_LEASE_SECONDS),
                    release=_RELEASE,
                    sent_at=None,
                    stage="",
                )
            )
            jobs = Job.objects.select_related("run__version", "assessment__run", "task")
            return cls(jobs.get(id=job_id)) if claimed else None

    @property
    def run(self) -> Run:
        assert self.job.run, "Only an import's job has no run."
        return self.job.run

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(id=self.job.id, attempt=self.job.attempt, state=Job.State.RUNNING)

    def is_held(self) -> bool:
        return self._held().exists()

    def should_stop(self) -> bool:
        return self._lost.is_set() or shutting_down.is_set()

    def renew(self, **changes: Any) -> None:
        try:
            if not self._held().update(
                lease_until=in_seconds(settings.JOB_LEASE_SECONDS), **changes
            ):
                self._lost.set()
            # This record outlasts the lease, so a worker between two jobs does not look missing.
            # All workers share it, so only the regular renewals write it.
            for queue in () if changes else {self.job.queue, *consumed_queues}:
                counters.note_run(queue + counters.WORKER)
        except DatabaseError as error:
            # The job continues, since the database may be back before the lease ends.
            logger.warning("The lease on %s was not renewed: %s", self.job, error)
        release_connection()

    def report_alive(self) -> None:
        """Call after losing the lease.

        This worker did not die, so the job's count of lost workers is lowered again.
        """
        blamed = Job.objects.filter(id=self.job.id, stalled=False, lost_workers__gt=0)
        blamed.update(lost_workers=F("lost_workers") - 1)

    def report_stage(self, stage: str) -> None:
        self.renew(stage=stage)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        finished = threading.Event()

        def keep_renewing() -> None:
            # A renewal also notices a cancelled job, so it runs at least every five seconds.
            while not finished.wait(min(5, settings.JOB_LEASE_SECONDS / 4)):
                self.renew()

        # Renew at once, so that even a short job records that this worker is alive.
        self.renew()
        renewer = threading.Thread(target=copy_context().run, args=[keep_renewing], daemon=True)
        renewer.start()
        try:
            yield
        finally:
            finished.set()
            renewer.join()

    @contextmanager
    def ending(self, state: Job.State, **changes: Any) -> Iterator[None]:
        """The transaction that ends this attempt, with its run locked.

        Raises Stopped, and writes nothing, if the job has passed to another worker.
        """
        await_database()
        with transaction.atomic():
            if self.job.run:
                lock(self.job.run)
            if not self._held().update(state=state, lease_until=None, stage="", **changes):
                raise Stopped
            yield
