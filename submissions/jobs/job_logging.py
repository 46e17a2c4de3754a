"""Say which job a log line belongs to. This loads before the models, so it imports none."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from submissions.models import Job

logger = logging.getLogger(__name__)

job_fields: ContextVar[Mapping[str, object] | None] = ContextVar("job_fields", default=None)
# The variables that hold providers' keys. The operator names them, so the log is told which.
key_variables: set[str] = set()


@contextmanager
def logged(job: "Job") -> Iterator[None]:
    """Tags every line logged in the block, and adds one that says how the attempt ended."""
    task = job.task.key if job.task else None
    run = str(job.run_id) if job.run_id else None
    fields = {"run": run, "task": task, "job": job.id, "attempt": job.attempt}
    outer = job_fields.set(fields)
    started, state = time.monotonic(), "interrupted"
    try:
        yield
        attempt = type(job).objects.filter(id=job.id, attempt=job.attempt)
        state = attempt.values_list("state", flat=True).first() or "superseded"
    finally:
        seconds = round(time.monotonic() - started, 3)
        ending = {"queue": job.queue, "state": state, "seconds": seconds}
        logger.info("Job ended", extra={"fields": ending})
        job_fields.reset(outer)
