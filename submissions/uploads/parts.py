"""An upload's bytes, kept in storage from their arrival until they are validated."""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.http import UnreadablePostError
from django.utils import timezone

from fullpass_formats.limits import MIB, Limits
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.predictions import PREDICTIONS_SUFFIXES
from leaderboard.access import owners_for
from leaderboard.locks import lock_runs
from leaderboard.models import Run, RunStatus, User
from submissions.models import Upload, UploadPart
from submissions.states import move

ABANDONED_AFTER = timedelta(days=1)
# Each part is a row and a file, so only this many may be smaller than the site asks for.
SMALL_PARTS = 1000


class WrongOffset(InvalidInput):
    """The sender is mistaken about how much the site holds."""

    def __init__(self, offset: int, size: int) -> None:
        message = f"The site holds {offset} of {size} bytes. Carry on from there."
        super().__init__([Problem("wrong_offset", message, "offset")])
        self.offset = offset


def limits() -> Limits:
    return Limits(
        archive_bytes=settings.MAX_UPLOAD_BYTES,
        unpacked_bytes=settings.MAX_UNPACKED_BYTES,
        entries=settings.MAX_ENTRIES,
        depth=settings.MAX_DEPTH,
        json_bytes=settings.MAX_JSON_BYTES,
    )


def find(person: User, upload_id: uuid.UUID) -> Upload:
    """Raises Upload.DoesNotExist for anyone else, maintainers too."""
    owned = Upload.objects.filter(run__owner__in=owners_for(person)).select_related("run")
    return owned.get(Q(pk=upload_id) | Q(merged_id=upload_id))


def locked(upload: Upload) -> Upload:
    """The upload as it is now, with its run held until the transaction ends."""
    lock_runs(Run.objects.filter(id=upload.pk))
    return Upload.objects.select_related("run").get(Q(pk=upload.pk) | Q(merged_id=upload.pk))


def offset_of(upload: Upload) -> int:
    """Where the next part starts. Once no more is wanted, that is the end."""
    if upload.run.status != RunStatus.UPLOADING:
        return upload.size
    return int(upload.parts.aggregate(held=Sum("size", default=0))["held"])


@contextmanager
def stored_part(content: File[bytes]) -> Iterator[str]:
    """The content's name in storage. It is deleted again unless the block records it as a part."""
    name = default_storage.save(f"uploads/{uuid.uuid4()}", content)
    try:
        yield name
    finally:
        if not UploadPart.objects.filter(storage_name=name).exists():
            default_storage.delete(name)


def add_part(upload: Upload, offset: int, size: int, read: Callable[[int], bytes]) -> Upload:
    """Keep the part whole or not at all. No lock is held while it arrives."""
    if size > upload.size:
        raise _too_long(upload)
    with TemporaryFile() as spool:
        # Read even a part that will be refused, or its sender may never get to read why.
        with suppress(UnreadablePostError):
            while chunk := read(MIB):
                spool.write(chunk)
        if spool.tell() != size:
            message = f"Only {spool.tell()} of the part's {size} bytes arrived. Send it again."
            raise InvalidInput.because("part_cut", message)
        with stored_part(File(spool)) as name, transaction.atomic():
            upload = locked(upload)
            _check_part(upload, offset, size)
            upload.parts.create(offset=offset, size=size, storage_name=name)
            upload.active_at = timezone.now()
            upload.save(update_fields=["active_at"])
    return upload


def _check_part(upload: Upload, offset: int, size: int) -> None:
    refuse_cancelled(upload)
    held = offset_of(upload)
    if offset != held:
        raise WrongOffset(held, upload.size)
    if offset + size > upload.size:
        raise _too_long(upload)
    wanted = min(settings.UPLOAD_PART_BYTES, upload.size - held)
    if size < wanted and upload.parts.count() >= SMALL_PARTS:
        message = f"After {SMALL_PARTS} parts, each must have at least {wanted} bytes."
        raise InvalidInput.because("part_too_small", message)


def _too_long(upload: Upload) -> InvalidInput:
    message = f"The part ends past the {upload.size} bytes that the upload was opened with."
    return InvalidInput.because("part_too_long", message)


def refuse_cancelled(upload: Upload) -> None:
    if upload.run.status == RunStatus.CANCELLED:
        raise InvalidInput.because("wrong_state", "This upload was cancelled. Start it again.")


def _chunks(upload: Upload) -> Iterator[bytes]:
    for part in upload.parts.all():
        with default_storage.open(part.storage_name) as content:
            yield from content.chunks(MIB)


def checksum(upload: Upload) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(upload):
        digest.update(chunk)
    return digest.hexdigest()


def name_for(upload: Upload) -> str:
    """What to call the joined parts, so that problems in predictions name the sender's file."""
    name = upload.file_name
    is_plain = re.fullmatch(r"\w[\w .()+-]{0,60}", name)
    return name if is_plain and name.endswith(PREDICTIONS_SUFFIXES) else "archive"


def assemble(upload: Upload, target: Path) -> None:
    """Join the parts, and refuse them unless they are the archive that was declared."""
    digest = hashlib.sha256()
    with target.open("wb") as output:
        for chunk in _chunks(upload):
            digest.update(chunk)
            output.write(chunk)
    if digest.hexdigest() != upload.sha256:
        message = (
            f"The bytes that arrived have the SHA-256 {digest.hexdigest()}, not {upload.sha256} "
            "as declared. The archive changed or was damaged on its way. Upload it again."
        )
        raise InvalidInput.because("checksum_mismatch", message)


def discard_parts(*runs: Run) -> None:
    parts = UploadPart.objects.filter(upload__run__in=runs)
    for name in parts.values_list("storage_name", flat=True):
        transaction.on_commit(partial(default_storage.delete, name), robust=True)
    parts.delete()


def forget(*runs: Run) -> None:
    """For runs that will never be graded: drop their bytes, and let them be submitted again."""
    discard_parts(*runs)
    Upload.objects.filter(run__in=runs).update(fingerprint=None, key_fingerprint=None, file_name="")


def expire_abandoned() -> None:
    """Cancel uploads that nobody has added to for a day. A cancelled upload costs no quota."""
    abandoned = Run.objects.filter(
        status=RunStatus.UPLOADING, upload__active_at__lt=timezone.now() - ABANDONED_AFTER
    )
    reason = Problem("upload_abandoned", "No part arrived for a day. Upload the archive again.")
    for run_id in abandoned.values_list("id", flat=True):
        with transaction.atomic():
            if run := abandoned.select_for_update(no_key=True).filter(id=run_id).first():
                move(run, RunStatus.CANCELLED, [reason])
                forget(run)


@dataclass(frozen=True)
class UploadProgress:
    upload: Upload
    received: int

    @property
    def percent(self) -> int:
        return 100 * self.received // self.upload.size

    @property
    def expires_at(self) -> datetime:
        return self.upload.active_at + ABANDONED_AFTER

    @property
    def began_in_form(self) -> bool:
        """A command declares the archive's checksum, and only that command can resume it."""
        return not self.upload.sha256


def uploads_of(person: User) -> list[UploadProgress]:
    """Those that they began, and may still finish."""
    mine = Q(run__owner__in=owners_for(person))
    return _progress(Upload.objects.filter(Q(run__owner=person) | Q(run__sent_by=person), mine))


def progress_of(run: Run) -> UploadProgress | None:
    if run.status != RunStatus.UPLOADING:
        return None
    return next(iter(_progress(Upload.objects.filter(run=run))), None)


def _progress(uploads: QuerySet[Upload]) -> list[UploadProgress]:
    unfinished = (
        uploads.filter(run__status=RunStatus.UPLOADING)
        .select_related("run__model", "run__harness_version__harness", "run__version__benchmark")
        .annotate(received=Sum("parts__size", default=0))
    )
    return [UploadProgress(upload, upload.received) for upload in unfinished.order_by("-active_at")]
