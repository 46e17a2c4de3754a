"""Uploads that stopped on their way, for their owner to resume or discard."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet, Sum

from leaderboard.models import Run, RunStatus, User
from submissions.models import Upload
from submissions.uploads.parts import ABANDONED_AFTER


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


def uploads_of(owner: User) -> list[UploadProgress]:
    return _progress(Upload.objects.filter(run__owner=owner))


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
