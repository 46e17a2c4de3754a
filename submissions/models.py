"""Uploads on their way in, and the jobs that turn them into grades."""

from django.db import models
from django.db.models.functions import Now

from leaderboard.models import Assessment, Run, Task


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


class Job(models.Model):
    """One piece of work. This row is the truth; a Celery message only says "look at this row"."""

    class Queue(models.TextChoices):
        VALIDATION = "validation"
        GRADING = "grading"

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"

    UNFINISHED = (State.WAITING, State.RUNNING)

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    queue = models.CharField(max_length=12, choices=Queue)
    # Both are null for validation.
    assessment = models.ForeignKey(Assessment, models.CASCADE, null=True, related_name="jobs")
    task = models.ForeignKey(Task, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    stage = models.CharField(max_length=20, blank=True)
    # Bumped by each claim. Only the worker that holds the current number may write a result.
    attempt = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    # Null while it waits for a maintainer.
    due_at = models.DateTimeField(null=True, db_default=Now())
    sent_at = models.DateTimeField(null=True)

    faults = models.PositiveIntegerField(default=0)
    lost_workers = models.PositiveIntegerField(default=0)
    stalled = models.BooleanField(default=False)
    fault_code = models.CharField(max_length=40, blank=True)
    fault_message = models.TextField(blank=True)
    # For maintainers only: it may quote checks or hidden criteria.
    fault_detail = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["state", "queue"])]
        constraints = [models.UniqueConstraint("assessment", "task", name="one_job_per_task")]

    def __str__(self) -> str:
        return f"job {self.id} ({self.queue}) of run {self.run_id}"
