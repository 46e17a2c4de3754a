"""Accept a run for validation, or cancel one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction

from grading.problems import InvalidInput
from leaderboard import names
from leaderboard.models import BenchmarkVersion, Run, RunStatus, User
from leaderboard.publishing import lock, publish
from submissions import quotas, uploads
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.models import Job, Upload
from submissions.states import move


@dataclass(frozen=True)
class Submission:
    """All that a submitter says about an archive."""

    owner: User
    version: BenchmarkVersion
    tags: names.Tags
    settings: Mapping[str, str] = field(default_factory=dict)
    publish: bool = False
    missing_as_zero: bool = False


def submit(submission: Submission, archive: File[bytes]) -> Run:
    """Queue the archive for validation. The same submission again gives the same run."""
    if submission.version.contents != BenchmarkVersion.Contents.APPS:
        message = (
            f"This site does not have the tasks and criteria of {submission.version.benchmark}, "
            "so it cannot grade a run. A maintainer can load them with `fullpass benchmark add`."
        )
        raise InvalidInput.because("not_gradable", message, "benchmark")
    names.check_tags(submission.tags)
    digest = hashlib.sha256()
    for chunk in archive.chunks(1024**2):
        digest.update(chunk)
    storage_name = uploads.store_part(archive)

    is_new = False
    try:
        with transaction.atomic():
            upload, created = _find_or_open(submission, archive.size, digest.hexdigest())
            if created:
                upload.parts.create(offset=0, size=archive.size, storage_name=storage_name)
                _queue_validation(upload.run)
        is_new = created
    finally:
        if not is_new:
            default_storage.delete(storage_name)
    return upload.run


def _find_or_open(submission: Submission, size: int, sha256: str) -> tuple[Upload, bool]:
    # One owner's requests take turns, so two that are alike cannot both be new.
    quotas.take_turn(submission.owner)
    model, harness_version = names.resolve(submission.tags)
    identity = [
        submission.owner.id,
        submission.version.id,
        model.id,
        harness_version.id,
        submission.settings,
        submission.missing_as_zero,
        sha256,
    ]
    fingerprint = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    upload = Upload.objects.filter(fingerprint=fingerprint).first()
    created = upload is None
    if upload is None:
        quotas.check_quota(submission.owner, submission.version.benchmark)
        upload = Upload.objects.create(
            run=submission.version.runs.create(
                owner=submission.owner,
                model=model,
                harness_version=harness_version,
                settings=dict(submission.settings),
            ),
            size=size,
            sha256=sha256,
            missing_as_zero=submission.missing_as_zero,
            fingerprint=fingerprint,
        )
    if submission.publish:
        publish(upload.run, submission.owner)
    return upload, created


def _queue_validation(run: Run) -> None:
    move(run, RunStatus.VALIDATING, actor=run.owner)
    run.jobs.create(queue=Job.Queue.VALIDATION)
    dispatch_on_commit(run.owner_id, Job.Queue.VALIDATION)


@transaction.atomic
def cancel(run: Run, actor: User | None) -> None:
    """Workers notice when they next renew their lease, and stop."""
    lock(run)
    move(run, RunStatus.CANCELLED, actor=actor)
    run.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED)
    uploads.forget(run)
