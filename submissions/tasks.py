"""The Celery task, and what a worker does as it starts and stops."""

from typing import Any

from celery import shared_task, signals
from django.db import connection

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


@signals.worker_ready.connect
def _on_ready(**details: Any) -> None:
    wake_stalled_jobs()
    connection.close()


@signals.worker_shutting_down.connect
def _on_shutdown(**details: Any) -> None:
    shutting_down.set()
