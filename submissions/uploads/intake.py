"""Accept a run for validation, or cancel one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from django.core.files import File
from django.db import transaction
from django.db.models import Q

from fullpass_formats.files.layers import is_layer
from fullpass_formats.limits import MIB, size_in_words
from fullpass_formats.problems import InvalidInput, Problem
from grading.evidence import printable
from leaderboard.benchmarks.upkeep import check_open
from leaderboard.locks import lock, lock_person, lock_runs
from leaderboard.models import BenchmarkVersion, Run, RunStatus, User
from leaderboard.names import aliases
from leaderboard.publishing import publish, set_asker, withdraw
from submissions import quotas
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.models import Job, Upload
from submissions.states import move
from submissions.uploads import parts

REPEAT = Problem(
    "repeat",
    "You have sent this archive with these tags before, and this is that run. Nothing new is "
    "graded, and no quota is used.",
)


@dataclass(frozen=True)
class Submission:
    """All that a submitter says about an archive."""

    owner: User
    version: BenchmarkVersion
    tags: aliases.Tags
    settings: Mapping[str, str] = field(default_factory=dict)
    publish: bool = False
    missing_as_zero: bool = False
    # The member who sends it, where the owner is a team.
    sent_by: User | None = None

    @property
    def sender(self) -> User:
        return self.sent_by or self.owner


@dataclass(frozen=True)
class Receipt:
    run: Run
    # Whether the site had the whole of this submission already.
    is_repeat: bool


def submit(submission: Submission, archive: File[bytes]) -> Run:
    return receive(submission, archive).run


def receive(submission: Submission, archive: File[bytes]) -> Receipt:
    """Queue a whole archive for validation. The same submission again gives the same run."""
    _check(submission, archive.size, archive.name or "")
    digest = hashlib.sha256()
    for chunk in archive.chunks(MIB):
        digest.update(chunk)
    with parts.stored_part(archive) as name, transaction.atomic():
        file_name = Path(archive.name or "").name[:255]
        upload = _find_or_open(submission, archive.size, digest.hexdigest(), file_name=file_name)
        if is_new := upload.run.status == RunStatus.UPLOADING:
            # The same archive may have been begun in parts.
            parts.discard_parts(upload.run)
            upload.parts.create(offset=0, size=archive.size, storage_name=name)
            _queue_validation(upload.run, submission.sender)
    return Receipt(upload.run, is_repeat=not is_new)


def open_upload(
    submission: Submission, size: int, sha256: str = "", key: str = "", file_name: str = ""
) -> Upload:
    """Begin an archive that will come in parts, or find the one begun by the same request."""
    _check(submission, size, file_name)
    with transaction.atomic():
        return _find_or_open(submission, size, sha256.lower(), key, file_name)


class Opening(NamedTuple):
    """The arguments of `open_upload`."""

    submission: Submission
    size: int
    sha256: str
    key: str
    file_name: str


@transaction.atomic
def open_uploads(batch: Sequence[Opening]) -> list[Upload]:
    """Begin all of one owner's archives for one benchmark, or none. Those begun before are free."""
    first = batch[0].submission
    if any((s.owner, s.version) != (first.owner, first.version) for s, *_ in batch):
        raise InvalidInput.because("mixed_batch", "A batch is for one benchmark and one team.")
    for each in batch:
        _check(each.submission, each.size, each.file_name)
    lock_person(first.sender, first.owner)
    drafts = [_draft(each.submission, each.size, each.sha256.lower(), each.key) for each in batch]
    wanted = {draft.fingerprint or draft.key_fingerprint for draft in drafts}
    held = Run.objects.filter(
        Q(upload__fingerprint__in=wanted) | Q(upload__key_fingerprint__in=wanted)
    )
    if (new := len(wanted) - len(lock_runs(held))) > 0:
        quotas.check_quota(first.sender, first.version.benchmark, first.owner, new)
    return [open_upload(*each) for each in batch]


def finish_upload(upload: Upload, actor: User) -> Upload:
    """Queue the parts for validation. Returns an earlier upload if that had the same bytes."""
    parts.refuse_cancelled(upload)
    if (offset := parts.offset_of(upload)) < upload.size:
        raise parts.WrongOffset(offset, upload.size)
    sha256 = upload.sha256 or parts.checksum(upload)
    with transaction.atomic():
        lock_person(upload.run.owner)
        # With any that may turn out to hold the same bytes, so that all are locked by rising id.
        lock_runs(Run.objects.filter(owner=upload.run.owner, upload__size=upload.size))
        upload = parts.locked(upload)
        if upload.run.status == RunStatus.UPLOADING and not upload.sha256:
            upload = _identify(upload, sha256, actor)
        if upload.run.status == RunStatus.UPLOADING:
            _queue_validation(upload.run, actor)
    return upload


def _check(submission: Submission, size: int, file_name: str) -> None:
    if is_layer(file_name):
        message = "This is one task's layer. Pack the run's layers in a zip, and send that."
        raise InvalidInput.because("not_an_archive", message, "archive")
    if submission.version.contents != BenchmarkVersion.Contents.APPS:
        message = (
            f"This site does not have the tasks and criteria of {submission.version.benchmark}, "
            "so it cannot grade a run. A maintainer can load them on the Benchmarks page."
        )
        raise InvalidInput.because("not_gradable", message, "benchmark")
    check_open(submission.version.benchmark)
    aliases.check_tags(submission.tags)
    if size > (limit := parts.limits().archive_bytes):
        message = (
            f"The archive has {size_in_words(size)}, and the limit on archive size is "
            f"{size_in_words(limit)}. Leave out node_modules and unused files."
        )
        raise InvalidInput.because("archive_too_large", message, "archive")


def _fingerprint(upload: Upload, contents: str) -> str:
    run = upload.run
    tags = [run.owner_id, run.version_id, run.model_id, run.harness_version_id, run.settings]
    identity = [*tags, upload.missing_as_zero, upload.size, contents]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _held(**fingerprint: str) -> Upload | None:
    """The upload with this fingerprint, locked. One that was cancelled meanwhile has none."""
    found = Upload.objects.filter(**fingerprint).first()
    upload = parts.locked(found) if found else None
    return upload if upload and (upload.fingerprint or upload.key_fingerprint) else None


def _draft(submission: Submission, size: int, sha256: str, key: str) -> Upload:
    """With its run. Neither is saved."""
    model, harness_version = aliases.resolve(submission.tags)
    run = Run(
        version=submission.version,
        owner=submission.owner,
        sent_by=submission.sent_by if submission.owner.is_team else None,
        model=model,
        harness_version=harness_version,
        settings=dict(submission.settings),
    )
    new = Upload(run=run, size=size, sha256=sha256, missing_as_zero=submission.missing_as_zero)
    if sha256:
        new.fingerprint = _fingerprint(new, sha256)
    else:
        new.key_fingerprint = _fingerprint(new, key)
    return new


def _find_or_open(
    submission: Submission, size: int, sha256: str, key: str = "", file_name: str = ""
) -> Upload:
    # One owner's requests take turns, so two that are alike cannot both be new.
    lock_person(submission.sender, submission.owner)
    new = _draft(submission, size, sha256, key)
    column = "fingerprint" if sha256 else "key_fingerprint"
    upload = _held(**{column: getattr(new, column)})
    if upload is None:
        quotas.check_quota(submission.sender, submission.version.benchmark, submission.owner)
        new.run.save()
        set_asker([new.run], submission.sender)
        new.file_name = printable(file_name)
        new.save()
        upload = new
    _keep_last_choice(upload.run, submission.publish, submission.sender)
    return upload


def _keep_last_choice(run: Run, wants_publishing: bool, actor: User | None) -> None:
    """Until the archive is in, the last request decides. A later repeat never withdraws a run."""
    if wants_publishing:
        publish(run, actor)
    elif run.status == RunStatus.UPLOADING and run.publish_when_graded:
        withdraw(run, actor)


def _identify(upload: Upload, sha256: str, actor: User | None) -> Upload:
    """Record the checksum that was not declared, and give way to an upload that has it."""
    # A size alone does not tell one archive from the next.
    key = None if upload.key_fingerprint == _fingerprint(upload, "") else upload.key_fingerprint
    fingerprint = _fingerprint(upload, sha256)
    kept = _held(fingerprint=fingerprint) or upload
    if kept is not upload:
        if kept.run.status == RunStatus.UPLOADING:
            parts.discard_parts(kept.run)
            upload.parts.update(upload=kept)
        _keep_last_choice(kept.run, upload.run.publish_when_graded, actor)
        kept.merged_id = upload.pk
        parts.discard_parts(upload.run)
        upload.run.delete()
    kept.sha256, kept.fingerprint, kept.key_fingerprint = sha256, fingerprint, key
    kept.save()
    return kept


def _queue_validation(run: Run, actor: User | None) -> None:
    # Whoever brings the bytes gains nothing from a maintainer's having opened the upload.
    if actor and not actor.is_maintainer:
        set_asker([run], actor)
    move(run, RunStatus.VALIDATING, actor=actor)
    run.jobs.create(queue=Job.Queue.VALIDATION)
    dispatch_on_commit(run.owner_id, Job.Queue.VALIDATION)


@transaction.atomic
def cancel(run: Run, actor: User | None, why: Sequence[Problem] = ()) -> None:
    """Workers notice when they next renew their lease, and stop."""
    lock(run)
    move(run, RunStatus.CANCELLED, why, actor)
    run.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, checkpoint="")
    parts.forget(run)
