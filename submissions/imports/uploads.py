"""Read results that were uploaded, and hold the file for a confirmation or a worker."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from fullpass_formats.files import file_names
from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.importers.task_lists import checked_ids
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.models import Benchmark, BenchmarkVersion, User
from submissions import quotas
from submissions.imports.new_benchmark import create_benchmark
from submissions.imports.planning import Plan, plan_import
from submissions.imports.request import Import, import_from
from submissions.models import ImportJob

KEPT_FOR = timedelta(days=1)
DRAFTS_PER_PERSON = 3


def admit(owner: User, upload: File[bytes]) -> None:
    """Call once for each upload, before it is read or held."""
    _check_size(upload.size)
    if not owner.is_maintainer:
        quotas.count_attempt(owner)


def plan_upload(request: Import, upload: File[bytes], name: str | None = None) -> Plan:
    with _on_disk(upload, name) as path:
        return plan_import(request, path)


def create_if_new(owner: User, options: dict[str, Any], tasks: str, upload: File[bytes]) -> None:
    """Make the import's benchmark from `tasks`, which has an id on each line."""
    if not Benchmark.objects.filter(slug=options["benchmark"]).exists():
        _check_size(upload.size)
        with _on_disk(upload) as path:
            create_benchmark(path, checked_ids(tasks.splitlines(), "tasks"), options, owner)


def _check_size(size: int) -> None:
    if size > UPLOADED.files.archive_bytes:
        message = (
            f"An import may have {size_in_words(UPLOADED.files.archive_bytes)}. Leave out logs and "
            "trajectories: `fullpass import --site` sends only the result files."
        )
        raise InvalidInput.because("archive_too_large", message, "file")


@contextmanager
def _on_disk(upload: File[bytes], name: str | None = None) -> Iterator[Path]:
    with TemporaryDirectory(prefix="fullpass-") as scratch:
        path = Path(scratch, name or _file_name(upload))
        upload.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(upload, file)
        yield path


def hold(
    owner: User, version: BenchmarkVersion, options: dict[str, Any], upload: File[bytes]
) -> ImportJob:
    """A draft, which is deleted with its file unless it is started."""
    drafts = owner.import_jobs.filter(state__in=ImportJob.REVISABLE).order_by("-created_at")
    forget(owner.import_jobs.filter(id__in=[job.id for job in drafts[DRAFTS_PER_PERSON - 1 :]]))
    options = _with_sender(owner, options)
    job = owner.import_jobs.create(version=version, options=options, file_name=_file_name(upload))
    upload.seek(0)
    default_storage.save(job.storage_name, upload)
    return job


def revise(job: ImportJob, version: BenchmarkVersion, options: dict[str, Any]) -> ImportJob:
    """Make a draft or a refused import a draft with other options. It will be read again."""
    if not job.owner.is_maintainer:
        quotas.count_attempt(job.owner)
    idle = ImportJob.objects.filter(id=job.id, state__in=ImportJob.REVISABLE)
    options = _with_sender(job.owner, options)
    idle.update(state=ImportJob.State.DRAFT, version=version, options=options, errors=[])
    job.refresh_from_db()
    return job


def _with_sender(person: User, options: dict[str, Any]) -> dict[str, Any]:
    """A worker does not know which token was used, so the options say its team and its rights."""
    owner = access.owner_named(person, options.get("team") or "")
    return options | {
        "team": owner.username if owner.is_team else "",
        "as_maintainer": person.is_maintainer,
    }


def find_job(person: User, job_id: UUID) -> ImportJob:
    """One that they began, for themselves or for a team that they are still in."""
    job = get_object_or_404(person.import_jobs, id=job_id)
    get_object_or_404(
        access.owners_for(person), username=job.options.get("team") or person.username
    )
    return job


def plan_draft(job: ImportJob) -> Plan:
    """Also notes whether it needs a worker."""
    plan = plan_held(job)
    ImportJob.objects.filter(id=job.id).update(is_large=plan.is_large)
    return plan


def plan_held(job: ImportJob) -> Plan:
    try:
        file = default_storage.open(job.storage_name)
    except FileNotFoundError:
        message = "The uploaded file is no longer here. Attach the results again."
        raise InvalidInput.because("not_found", message, "file") from None
    job.owner.is_maintainer &= job.options.get("as_maintainer", True)
    with file:
        return plan_upload(import_from(job.options, job.owner, job.version), file, job.file_name)


def forget(jobs: QuerySet[ImportJob]) -> None:
    for job in jobs:
        default_storage.delete(job.storage_name)
        job.delete()


def forget_old() -> None:
    idle = ImportJob.objects.exclude(state__in=ImportJob.UNFINISHED)
    forget(idle.filter(created_at__lt=timezone.now() - KEPT_FOR))


def _file_name(upload: File[bytes]) -> str:
    name = (file_names.safe_parts(upload.name or "") or ["results"])[-1]
    file_names.require_storable(name)
    return name
