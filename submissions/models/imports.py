"""Runs whose results were graded elsewhere."""

import uuid

from django.db import models
from django.urls import reverse

from leaderboard.models import BenchmarkVersion, Run, User


class ImportedRun(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="imported")
    # Shared by the runs of one import, which counts once against the daily bound.
    batch = models.UUIDField()
    # Of the results and their origin, and empty while the run is staged.
    # The tags stay on the run, where a merge of names keeps them right.
    fingerprint = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return f"import of run {self.run_id}"


class ImportJob(models.Model):
    """An uploaded file of results, from its preview until its runs are stored. It lasts a day."""

    class State(models.TextChoices):
        DRAFT = "draft"
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    UNFINISHED = (State.WAITING, State.RUNNING)
    REVISABLE = (State.DRAFT, State.FAILED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="import_jobs")
    version = models.ForeignKey(BenchmarkVersion, models.CASCADE, related_name="+")
    file_name = models.CharField(max_length=255)
    # The form's other fields.
    options = models.JSONField()
    is_large = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    # Marks the runs that the current attempt stages. Each attempt sets a new one.
    batch = models.UUIDField(null=True)
    # Progress, counted in task results.
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    # Once it is done: the format, the ids of its runs, how many are new, and the warnings.
    outcome = models.JSONField(default=dict)
    errors = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"import {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("import-job", args=[self.id])

    @property
    def storage_name(self) -> str:
        return f"imports/{self.id}"
