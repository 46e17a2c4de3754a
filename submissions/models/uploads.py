"""Uploads on their way in."""

from django.db import models
from django.utils import timezone

from leaderboard.models import Run


class Upload(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="upload")
    size = models.PositiveBigIntegerField()
    # Of a file that was chosen in the form, so that its owner knows which one to resume with.
    file_name = models.CharField(max_length=255, blank=True)
    # As declared; empty until the upload is finished, where none was.
    sha256 = models.CharField(max_length=64, blank=True)
    missing_as_zero = models.BooleanField(default=False)
    # Of the owner, tags and bytes, so that a repeated request finds its run. Null once the run
    # is rejected or cancelled, when the same request should start afresh.
    fingerprint = models.CharField(max_length=64, unique=True, null=True, blank=True)
    # Likewise, with the sender's own key in place of a checksum that they do not know.
    key_fingerprint = models.CharField(max_length=64, unique=True, null=True, blank=True)
    # The id of the last upload that turned out to hold the same bytes, and gave way to this one.
    merged_id = models.UUIDField(null=True, db_index=True)
    active_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"upload of run {self.run_id}"


class UploadPart(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts")
    offset = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    storage_name = models.CharField(max_length=200, db_index=True)

    class Meta:
        ordering = ["offset"]
        constraints = [models.UniqueConstraint("upload", "offset", name="one_part_per_offset")]

    def __str__(self) -> str:
        return self.storage_name
