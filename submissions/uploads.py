"""An upload's bytes, kept in storage from their arrival until they are validated."""

import shutil
import uuid
from functools import partial
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction

from grading.limits import Limits
from leaderboard.models import Run
from submissions.models import Upload, UploadPart


def limits() -> Limits:
    return Limits(archive_bytes=settings.MAX_UPLOAD_BYTES)


def store_part(content: File[bytes]) -> str:
    return default_storage.save(f"uploads/{uuid.uuid4()}", content)


def assemble(upload: Upload, target: Path) -> None:
    with target.open("wb") as output:
        for part in upload.parts.all():
            with default_storage.open(part.storage_name) as content:
                shutil.copyfileobj(content, output, 1024**2)


def discard_parts(run: Run) -> None:
    parts = UploadPart.objects.filter(upload__run=run)
    for name in parts.values_list("storage_name", flat=True):
        transaction.on_commit(partial(default_storage.delete, name), robust=True)
    parts.delete()


def forget(run: Run) -> None:
    """For a run that will never be graded: drop its bytes, and let it be submitted again."""
    discard_parts(run)
    Upload.objects.filter(run=run).update(fingerprint=None)
