"""The jobs that turn uploads into grades and store imports, and what they spend."""

from django.db import models
from django.db.models.functions import Now

from leaderboard.models import Assessment, Run, Task
from leaderboard.models.fields import BlobField
from submissions.models.imports import ImportJob


class Job(models.Model):
    """One piece of work. This row is the truth; a Celery message only says "look at this row"."""

    class Queue(models.TextChoices):
        VALIDATION = "validation"
        GRADING = "grading"
        # Only a worker with a container engine takes these.
        CONTAINERS = "containers"

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"

    # A launch's job is in none of those queues. The name of its own starts with this.
    AGENTS = "agents"
    UNFINISHED = (State.WAITING, State.RUNNING)
    MOST_COSTLY_FAULTS = 3
    # With pauses of 15 minutes, this is about a day.
    MOST_FAULTS = 100
    MOST_LOST_WORKERS = 3

    # A job has a run, or else an import, whose runs do not exist yet.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="jobs")
    import_job = models.ForeignKey(ImportJob, models.CASCADE, null=True, related_name="jobs")
    queue = models.CharField(max_length=120)
    # Both are null for validation.
    assessment = models.ForeignKey(Assessment, models.CASCADE, null=True, related_name="jobs")
    task = models.ForeignKey(Task, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    stage = models.CharField(max_length=20, blank=True)
    # Bumped by each claim. Only the worker that holds the current number may write a result.
    attempt = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    # The version of Fullpass that made the last attempt. Empty up to 0.2.0.
    release = models.CharField(max_length=40, blank=True)
    # Null while it waits for a maintainer.
    due_at = models.DateTimeField(null=True, db_default=Now())
    sent_at = models.DateTimeField(null=True)

    # A tree: the evidence after the last stage that was paid for, or an agent's finished turns.
    checkpoint = BlobField()
    # Models' final answers over all attempts, as a failed attempt leaves no result to hold them.
    replies = models.PositiveIntegerField(default=0)
    unreadable_replies = models.PositiveIntegerField(default=0)

    faults = models.PositiveIntegerField(default=0)
    # Those that the task itself may have caused, or that came after the judge was paid.
    costly_faults = models.PositiveIntegerField(default=0)
    lost_workers = models.PositiveIntegerField(default=0)
    stalled = models.BooleanField(default=False)
    fault_code = models.CharField(max_length=40, blank=True)
    fault_message = models.TextField(blank=True)
    # For maintainers only: it may quote checks or hidden criteria.
    fault_detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "queue"]),
            # With these two, what follows each task reads no other job of its run.
            models.Index(
                fields=["queue", "sent_at", "id"],
                name="waiting_jobs",
                condition=models.Q(state="waiting"),
            ),
            models.Index(fields=["run"], name="stalled_jobs", condition=models.Q(stalled=True)),
        ]
        constraints = [models.UniqueConstraint("assessment", "task", name="one_job_per_task")]

    def __str__(self) -> str:
        subject = f"run {self.run_id}" if self.run_id else f"import {self.import_job_id}"
        return f"job {self.id} ({self.queue}) of {subject}"

    @property
    def runs_agent(self) -> bool:
        return self.queue.startswith(self.AGENTS)


class TokenUse(models.Model):
    """One model call. Kept even if its attempt then failed, since it was paid for."""

    assessment = models.ForeignKey(Assessment, models.CASCADE, related_name="token_uses")
    task = models.ForeignKey(Task, models.PROTECT, related_name="+")
    stage = models.CharField(max_length=20)
    fresh_input = models.PositiveIntegerField(null=True)
    cache_read = models.PositiveIntegerField(null=True)
    cache_write = models.PositiveIntegerField(null=True)
    output = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.stage} {self.task}"


class Counter(models.Model):
    name = models.CharField(max_length=40)
    label = models.CharField(max_length=100)
    value = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint("name", "label", name="one_counter_per_label")]

    def __str__(self) -> str:
        return f"{self.name} {self.label}"


class Chore(models.Model):
    """When a piece of periodic work last ran."""

    name = models.CharField(max_length=130, primary_key=True)
    ran_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Transcription(models.Model):
    # The SHA-256 of the audio or video file, so a new version keeps those that did not change.
    recording = models.CharField(max_length=64)
    transcriber = models.CharField(max_length=200)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("recording", "transcriber", name="one_transcription")
        ]

    def __str__(self) -> str:
        return f"{self.recording[:12]} by {self.transcriber}"
