"""The Celery task, and what a worker does as it starts and stops."""

from typing import Any

from celery import shared_task, signals
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from submissions.jobs.dispatch import TASK_NAME
from submissions.jobs.leases import shutting_down
from submissions.jobs.performing import perform
from submissions.jobs.sweep import wake_stalled_jobs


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
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = '60s'")


@signals.worker_ready.connect
def _on_ready(**details: Any) -> None:
    wake_stalled_jobs()
    connection.close()


@signals.worker_shutting_down.connect
def _on_shutdown(**details: Any) -> None:
    shutting_down.set()
