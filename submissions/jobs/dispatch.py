"""Send job ids to the broker, a few per submitter at a time.

Each claim sends that submitter's next job to the back of the queue. So every worker has work,
and submitters take turns however large their runs are.
"""

import logging
from functools import partial

from celery import current_app
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from submissions.models import Job

logger = logging.getLogger(__name__)

TASK_NAME = "fullpass.perform_job"
QUEUED_PER_OWNER = 4
# Those that this process takes jobs from. While it is busy with one, the others have a worker too.
consumed_queues: set[str] = set()


def queues() -> list[str]:
    """The usual ones, and those that launches have work in."""
    in_use = Job.objects.filter(state__in=Job.UNFINISHED).values_list("queue", flat=True)
    return list(dict.fromkeys([*Job.Queue.values, *in_use.order_by("queue").distinct()]))


def due_jobs() -> QuerySet[Job]:
    return Job.objects.filter(state=Job.State.WAITING, due_at__lte=Now())


def dispatch(owner_id: int | None, queue: str) -> bool:
    """False if the broker failed."""
    due = due_jobs().filter(queue=queue, run__owner=owner_id)
    room = max(0, QUEUED_PER_OWNER - due.exclude(sent_at=None).count())
    # PostgreSQL takes an order from the index only if it names all of its columns.
    unsent = due.filter(sent_at=None).order_by("sent_at", "id")
    for job_id in unsent.values_list("id", flat=True)[:room]:
        job = Job.objects.filter(id=job_id, state=Job.State.WAITING)
        if not job.filter(sent_at=None).update(sent_at=Now()):
            continue
        try:
            current_app.send_task(TASK_NAME, args=[job_id], queue=queue)
        # Each transport fails in its own way, and none of them may fail the caller.
        except Exception as error:
            logger.warning("Job %s was not sent; the sweep will send it: %s", job_id, error)
            job.update(sent_at=None)
            return False
    return True


def dispatch_on_commit(owner_id: int | None, queue: str) -> None:
    transaction.on_commit(partial(dispatch, owner_id, queue), robust=True)


def dispatch_all() -> None:
    for owner_id, queue in due_jobs().values_list("run__owner", "queue").distinct():
        # Stop at the first failure, since each try at a broker that is down may cost a timeout.
        if not dispatch(owner_id, queue):
            return


def messages_held(queue: str) -> int:
    """How many messages wait in the broker, or 0 if it is down."""
    try:
        with current_app.connection_for_write() as broker:
            found = broker.default_channel.queue_declare(queue)  # type: ignore[attr-defined]
            return int(found.message_count)
    except Exception as error:
        logger.warning("The broker does not answer: %s", error)
        return 0
