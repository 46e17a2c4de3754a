"""Store a held import: at once if it is small, and otherwise as a job, with its progress."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet

from fullpass_formats.problems import InvalidInput, Problem
from grading.faults import Stopped
from leaderboard import access
from submissions import quotas
from submissions.imports import storing, uploads
from submissions.imports.planning import Plan
from submissions.imports.request import Imported
from submissions.imports.storing import store
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.jobs.leases import Lease
from submissions.models import ImportJob, Job

_PROGRESS_SECONDS = 0.5
_OUR_FAULT = Problem(
    "import_failed", "The import failed on this site's side, and nothing was stored. Try it again."
)

State = ImportJob.State


def start(held: ImportJob, plan: Plan | None = None) -> None:
    """Starting a draft twice does nothing more. Pass `plan` if the file has just been read."""
    draft = ImportJob.objects.filter(id=held.id, state=State.DRAFT)
    if held.state == State.DRAFT and held.is_large:
        quotas.check_unfinished(held.owner)
        with transaction.atomic():
            if draft.update(state=State.WAITING, options=held.options):
                held.jobs.create(queue=Job.Queue.VALIDATION)
                dispatch_on_commit(None, Job.Queue.VALIDATION)
    elif held.state == State.DRAFT:
        # It is one transaction, so a failure leaves the draft as it was.
        with suppress(Stopped):
            _store(held, draft, plan)
    held.refresh_from_db()


def outcome_of(held: ImportJob) -> Imported | None:
    if held.state != State.DONE:
        return None
    outcome, ids = held.outcome, list(map(uuid.UUID, held.outcome["runs"]))
    runs = access.visible_runs(held.owner).in_bulk(ids)
    warnings = [Problem(**warning) for warning in outcome["warnings"]]
    shown = [runs[run_id] for run_id in ids if run_id in runs]
    return Imported(outcome["format"], shown, outcome["created"], warnings)


def store_import(lease: Lease) -> None:
    held = lease.job.import_job
    assert held, "An import's job has an import."
    _discard_staged(held)
    held.batch, reported = uuid.uuid4(), 0.0
    row = ImportJob.objects.filter(id=held.id, state__in=ImportJob.UNFINISHED)
    row.update(state=State.RUNNING, batch=held.batch, done=0)

    def progress(done: int, total: int) -> None:
        nonlocal reported
        if lease.should_stop():
            raise Stopped
        if done == total or time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            row.update(done=done, total=total)

    _store(held, row, None, progress, partial(lease.ending, Job.State.DONE))


def _store(
    held: ImportJob,
    row: QuerySet[ImportJob],
    plan: Plan | None,
    progress: storing.Progress | None = None,
    ending: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """Raises Stopped, and shows no run, if another process has ended the import in `row`."""
    counts: dict[str, int] = {}

    def count(done: int, total: int) -> None:
        counts.update(done=done, total=total)

    def end(**changes: object) -> None:
        with ending():
            if not row.update(options=held.options, **changes):
                raise Stopped

    def finish(imported: Imported) -> None:
        outcome = {
            "format": imported.format,
            "created": imported.created,
            "runs": [str(run.id) for run in imported.runs],
            "warnings": _as_json(imported.warnings),
        }
        end(state=State.DONE, outcome=outcome, **counts)

    try:
        if not held.owner.is_active:
            raise PermissionDenied("This account can no longer import results.")
        plan = plan or uploads.plan_held(held)
        store(plan, progress or count, batch=held.batch, on_commit=finish)
    except (InvalidInput, PermissionDenied) as refusal:
        # It keeps its file, so that the form can ask its question without a new upload.
        problems = getattr(refusal, "problems", [Problem("denied", str(refusal))])
        end(state=State.FAILED, errors=_as_json(problems))
    else:
        default_storage.delete(held.storage_name)


def _as_json(problems: Sequence[Problem]) -> list[object]:
    return [problem.as_json() for problem in problems]


def _discard_staged(held: ImportJob) -> None:
    if held.batch:
        storing.discard(storing.staged_runs().filter(imported__batch=held.batch))


def fail_given_up() -> None:
    """An import that has had its tries fails: its owner can start it again, unlike a run's."""
    given_up = Job.objects.filter(state=Job.State.WAITING, due_at=None)
    for held in ImportJob.objects.filter(jobs__in=given_up):
        with transaction.atomic():
            if given_up.filter(import_job=held).update(state=Job.State.CANCELLED):
                failed = ImportJob.objects.filter(id=held.id)
                failed.update(state=State.FAILED, errors=_as_json([_OUR_FAULT]))
        _discard_staged(held)


def sweep_imports() -> None:
    fail_given_up()
    storing.discard_abandoned()
    uploads.forget_old()
