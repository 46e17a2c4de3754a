"""The Celery task, and what a worker does as it starts and stops."""

import logging
from typing import Any
from weakref import WeakSet

from celery import shared_task, signals
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from submissions.jobs.dispatch import TASK_NAME, consumed_queues
from submissions.jobs.leases import shutting_down
from submissions.jobs.performing import perform
from submissions.jobs.sweep import wake_stalled_jobs
from submissions.models import Job

logger = logging.getLogger(__name__)
# Django announces a connection each time that it takes it from the pool.
_limited: WeakSet[object] = WeakSet()


@shared_task(name=TASK_NAME)
def perform_job(job_id: int) -> None:
    try:
        perform(job_id)
    finally:
        connection.close()


@signals.worker_init.connect
def _on_start(**details: Any) -> None:
    connection_created.connect(_limit_idle_transactions)


def _limit_idle_transactions(connection: BaseDatabaseWrapper, **details: Any) -> None:
    """A worker that freezes or is cut off inside a transaction would hold its run for ever."""
    if connection.vendor == "postgresql" and connection.connection not in _limited:
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = '60s'")
        _limited.add(connection.connection)


@signals.celeryd_after_setup.connect
def _choose_queues(instance: Any, **details: Any) -> None:
    """A worker for agents takes only the jobs whose harness, key and engine it has."""
    queues = instance.app.amqp.queues
    if Job.AGENTS in queues.consume_from:
        # No other worker should wait for the gateway to be imported.
        from submissions.launches.agents import survey

        findings, served = survey()
        for lack in (finding for finding in findings if not finding.ok):
            logger.error("%s is left to other workers: %s %s", lack.name, lack.detail, lack.remedy)
        queues.select([Job.AGENTS, *served])
    consumed_queues.update(queues.consume_from)


@signals.worker_ready.connect
def _on_ready(**details: Any) -> None:
    wake_stalled_jobs()
    connection.close()


@signals.worker_shutting_down.connect
def _on_shutdown(**details: Any) -> None:
    shutting_down.set()
