"""Benchmarks. A version and all under it are frozen once loaded."""

from copy import copy
from typing import Self

from django.db import models
from django.urls import reverse

from leaderboard.models.fields import BlobField


class Benchmark(models.Model):
    slug = models.SlugField(max_length=60, unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    # Null only inside the transaction that loads the first version.
    current_version = models.ForeignKey(
        "BenchmarkVersion", models.PROTECT, null=True, related_name="+"
    )
    # Takes no new runs. Its boards stay.
    is_closed = models.BooleanField(default=False)
    # Bumped whenever a board changes, and part of every cache key.
    revision = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("board", args=[self.slug])


class BenchmarkVersion(models.Model):
    class Contents(models.TextChoices):
        APPS = "apps", "Starting apps and criteria: runs are graded here"
        TASK_IDS = "task_ids", "Task ids: results are imported"
        SIZES = "sizes", "The number of tasks: figures are cited"

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="versions")
    label = models.CharField(max_length=60)
    digest = models.CharField(max_length=64)
    # Loaded by 0.2.0 or earlier, which kept neither modes nor links.
    digest_ignores_modes = models.BooleanField(default=False)
    contents = models.CharField(max_length=10, choices=Contents)
    criteria_public = models.BooleanField(default=False)
    cap_seconds = models.PositiveIntegerField(null=True)
    cap_turns = models.PositiveIntegerField(null=True)
    require_logs = models.BooleanField(default=False)
    caveats = models.JSONField(default=list)
    # The number of tasks in the whole benchmark, where this version holds only some of them.
    subset_of = models.PositiveIntegerField(null=True)
    # A `Funnel`, for a benchmark that was curated from conversations.
    funnel = models.JSONField(null=True)
    # Whose grades the board shows unless another grader is asked for.
    current_grader = models.ForeignKey("Grader", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("benchmark", "label", name="one_version_label")]

    def __str__(self) -> str:
        return f"{self.benchmark}, {self.name}"

    @property
    def name(self) -> str:
        """A label that is a word reads better in front: "paper version", but "version 2"."""
        return f"{self.label} version" if self.label.isalpha() else f"version {self.label}"


class Task(models.Model):
    version = models.ForeignKey(BenchmarkVersion, models.CASCADE, related_name="tasks")
    key = models.CharField(max_length=200)
    request = models.TextField(blank=True)
    track = models.CharField(max_length=60, blank=True)
    labels = models.JSONField(default=dict)
    # The whole case folder, with its criteria and checks.
    tree = BlobField()
    # Its criteria are the tests that its verifier reports, so each result has its own.
    is_harbor = models.BooleanField(default=False)
    # It runs in a container, so only a worker with a container engine can grade it.
    needs_engine = models.BooleanField(default=False)
    # Even its solution passes only while its processes run, so it counts for no upload.
    needs_running_process = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("version", "key", name="one_task_key")]

    def __str__(self) -> str:
        return self.key


class Criterion(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="criteria")
    number = models.PositiveIntegerField()
    text = models.TextField()
    has_check = models.BooleanField()

    class Meta:
        ordering = ["task_id", "number"]
        constraints = [models.UniqueConstraint("task", "number", name="one_criterion_number")]

    def __str__(self) -> str:
        # The criterion's text may be hidden, so it is left out of a name that reaches logs.
        return f"criterion {self.number}"


class TaskSet(models.Model):
    """All tasks of a version, or one track. For a cited benchmark only the size is known."""

    ALL = "all"

    version = models.ForeignKey(BenchmarkVersion, models.CASCADE, related_name="task_sets")
    key = models.CharField(max_length=60)
    name = models.CharField(max_length=200)
    size = models.PositiveIntegerField()
    # What the untouched starting apps score, by grader slug. A measurement, so not frozen.
    floors = models.JSONField(default=dict)
    # The keys of its tasks that need a running process, in the order in which they were found.
    left_out = models.JSONField(default=list)

    # On the copy that `for_uploads` gives: the keys that its `size` no longer counts.
    omitted: tuple[str, ...] = ()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("version", "key", name="one_task_set_key")]

    def __str__(self) -> str:
        return self.name

    def holds(self, track: str) -> bool:
        return self.key in (self.ALL, track)

    def counts(self, key: str, track: str) -> bool:
        return self.holds(track) and key not in self.omitted

    def for_uploads(self, size: int | None = None) -> Self:
        """A copy with the tasks that an upload is scored on, now or when there were `size`."""
        omitted = self.left_out if size is None else self.left_out[: self.size - size]
        if not omitted:
            return self
        narrowed = copy(self)
        narrowed.size, narrowed.omitted = self.size - len(omitted), tuple(omitted)
        return narrowed
