"""Uploads on their way in."""

from django.db import models

from leaderboard.models import Run


class Upload(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="upload")
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    missing_as_zero = models.BooleanField(default=False)
    # Of the owner, tags and bytes, so that a repeated request finds its run. Null once the run
    # is rejected or cancelled, when the same request should start afresh.
    fingerprint = models.CharField(max_length=64, unique=True, null=True, blank=True)

    def __str__(self) -> str:
        return f"upload of run {self.run_id}"


class UploadPart(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts")
    offset = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    storage_name = models.CharField(max_length=200)

    class Meta:
        ordering = ["offset"]
        constraints = [models.UniqueConstraint("upload", "offset", name="one_part_per_offset")]

    def __str__(self) -> str:
        return self.storage_name
