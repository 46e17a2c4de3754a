"""Store a held import: at once if it is small, and otherwise in a worker, with its progress.

As with grading, the row is the truth. A worker claims it with one UPDATE, which gives it a new
`batch`, and the runs are shown only in a transaction in which that batch is still the row's.
"""

import logging
import time
import uuid
from functools import partial

from celery import current_app
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from fullpass_formats.problems import InvalidInput, Problem
from grading.faults import Stopped
from leaderboard import access
from submissions.imports import import_limits, staging, uploads
from submissions.imports.planning import Plan
from submissions.imports.request import Imported
from submissions.imports.storing import store
from submissions.jobs.leases import in_seconds, shutting_down
from submissions.models import ImportJob, Job

logger = logging.getLogger(__name__)

TASK_NAME = "fullpass.perform_import"
# Longer than reading the largest upload takes, during which the lease is not renewed.
LEASE_SECONDS = 180
RESEND_SECONDS = 60
MOST_ATTEMPTS = 3
_OUR_FAULT = Problem(
    "import_failed", "The import failed on this site's side, and nothing was stored. Try it again."
)

State = ImportJob.State


def start(job: ImportJob, plan: Plan | None = None) -> None:
    """Starting a draft twice does nothing more. Pass `plan` if the file has just been read."""
    if job.is_large and job.state == State.DRAFT:
        import_limits.check_unfinished(job.owner)
    draft = ImportJob.objects.filter(id=job.id, state=State.DRAFT)
    # `sent_at` keeps the sweep from sending a small one to a worker too.
    if draft.update(state=State.WAITING, options=job.options, sent_at=Now()):
        if job.is_large:
            transaction.on_commit(partial(_send, job.id), robust=True)
        else:
            perform(job.id, plan)
    job.refresh_from_db()


def outcome_of(job: ImportJob) -> Imported | None:
    if job.state != State.DONE:
        return None
    outcome, ids = job.outcome, list(map(uuid.UUID, job.outcome["runs"]))
    runs = access.visible_runs(job.owner).in_bulk(ids)
    warnings = [Problem(**warning) for warning in outcome["warnings"]]
    shown = [runs[run_id] for run_id in ids if run_id in runs]
    return Imported(outcome["format"], shown, outcome["created"], warnings)


def perform(job_id: uuid.UUID, plan: Plan | None = None) -> None:
    batch = uuid.uuid4()
    claimed = ImportJob.objects.filter(id=job_id, state=State.WAITING).update(
        state=State.RUNNING,
        batch=batch,
        attempts=F("attempts") + 1,
        lease_until=in_seconds(LEASE_SECONDS),
        done=0,
    )
    if not claimed:
        return
    job = ImportJob.objects.select_related("owner", "version__benchmark").get(id=job_id)
    held = ImportJob.objects.filter(id=job_id, batch=batch, state=State.RUNNING)
    reported = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal reported
        if shutting_down.is_set():
            raise Stopped
        if done == total or time.monotonic() - reported > 0.5:
            reported = time.monotonic()
            if not held.update(done=done, total=total, lease_until=in_seconds(LEASE_SECONDS)):
                raise Stopped

    def finish(imported: Imported) -> None:
        outcome = {
            "format": imported.format,
            "created": imported.created,
            "runs": [str(run.id) for run in imported.runs],
            "warnings": [warning.as_json() for warning in imported.warnings],
        }
        if not held.update(state=State.DONE, outcome=outcome):
            raise Stopped

    try:
        if not job.owner.is_active:
            raise PermissionDenied("This account can no longer import results.")
        store(plan or uploads.plan_held(job), progress, batch=batch, on_commit=finish)
    except Stopped:
        held.update(state=State.WAITING, attempts=F("attempts") - 1, sent_at=None)
    except (InvalidInput, PermissionDenied) as refusal:
        problems = getattr(refusal, "problems", [Problem("denied", str(refusal))])
        held.update(state=State.FAILED, errors=[problem.as_json() for problem in problems])
    except Exception:
        logger.exception("Import %s failed", job_id)
        held.update(state=State.FAILED, errors=[_OUR_FAULT.as_json()])
    # A refused import keeps its file, so that the form can ask its question without a new upload.
    if ImportJob.objects.filter(id=job_id, state=State.DONE).exists():
        default_storage.delete(job.storage_name)


def sweep_imports() -> None:
    """Take back the imports of workers that died, send lost messages again, and clean up."""
    for job in ImportJob.objects.filter(state=State.RUNNING, lease_until__lt=Now()):
        lost = ImportJob.objects.filter(id=job.id, batch=job.batch, state=State.RUNNING)
        if job.attempts < MOST_ATTEMPTS:
            taken = lost.update(state=State.WAITING, sent_at=None)
        else:
            taken = lost.update(state=State.FAILED, errors=[_OUR_FAULT.as_json()])
        if taken and job.batch:
            staging.discard(staging.staged_runs().filter(imported__batch=job.batch))
    due = Q(sent_at=None) | Q(sent_at__lt=in_seconds(-RESEND_SECONDS))
    unsent = ImportJob.objects.filter(due, state=State.WAITING)
    for job_id in unsent.values_list("id", flat=True):
        if unsent.filter(id=job_id).update(sent_at=Now()):
            _send(job_id)
    staging.discard_abandoned()
    uploads.forget_old()


def _send(job_id: uuid.UUID) -> None:
    try:
        current_app.send_task(TASK_NAME, args=[str(job_id)], queue=Job.Queue.VALIDATION)
    # Each transport fails in its own way, and none of them may fail the caller.
    except Exception as error:
        logger.warning("Import %s was not sent; the sweep will send it: %s", job_id, error)
        ImportJob.objects.filter(id=job_id).update(sent_at=None)
