"""A run: one attempt at a benchmark by a model in a harness. It holds no score."""

import uuid
from copy import copy

from django.db import models
from django.urls import reverse

from leaderboard.models.accounts import User
from leaderboard.models.agents import HarnessVersion, LanguageModel
from leaderboard.models.benchmarks import BenchmarkVersion, Task
from leaderboard.models.fields import BlobField


class RunStatus(models.TextChoices):
    UPLOADING = "uploading"
    VALIDATING = "validating"
    GRADING = "grading"
    GRADED = "graded"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    STALLED = "stalled"


class Visibility(models.TextChoices):
    PRIVATE = "private"
    IN_REVIEW = "in_review", "Waiting for review"
    PUBLISHED = "published", "Public"
    WITHDRAWN = "withdrawn"


class Run(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    version = models.ForeignKey(BenchmarkVersion, models.PROTECT, related_name="runs")
    model = models.ForeignKey(LanguageModel, models.PROTECT, related_name="runs")
    harness_version = models.ForeignKey(HarnessVersion, models.PROTECT, related_name="runs")
    settings = models.JSONField(default=dict)
    # Only a launch sets it: this site ran the agent, so the model and harness are no one's claim.
    run_by_site = models.BooleanField(default=False)
    # A results.conditions.Conditions, for such a run.
    conditions = models.JSONField(null=True)
    # Null where the operator loaded the results, as with figures from a paper.
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="runs")
    # Who sent a team's run, and who last sent it or asked to publish it with all their rights.
    # Null on a person's own, unless a token with fewer rights has done either. See `asker`.
    sent_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    publish_asked_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    status = models.CharField(max_length=12, choices=RunStatus, default=RunStatus.UPLOADING)
    visibility = models.CharField(max_length=12, choices=Visibility, default=Visibility.PRIVATE)
    publish_when_graded = models.BooleanField(default=False)
    # Its owner's choice. `access.may_read_log` says when that shows them to everyone.
    timelines_public = models.BooleanField(default=False)
    errors = models.JSONField(default=list)
    warnings = models.JSONField(default=list)
    # How many more turns an unfinished task could have, and a `Feedback` if any.
    follow_ups = models.PositiveSmallIntegerField(default=0)
    feedback = models.CharField(max_length=12, blank=True)
    # The assessment that the run's own page shows.
    assessment = models.ForeignKey("Assessment", models.SET_NULL, null=True, related_name="+")
    # If it was carried over: the run that was uploaded, however many versions lie between.
    origin = models.ForeignKey("self", models.PROTECT, null=True, related_name="carried_to")
    created_at = models.DateTimeField(auto_now_add=True)
    published_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["status"]),
            models.Index(fields=["version", "owner", "model"]),
        ]

    def __str__(self) -> str:
        return f"{self.model} in {self.harness_version}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.id])

    @property
    def sender(self) -> User | None:
        return self.sent_by or self.owner

    @property
    def asker(self) -> User | None:
        """Whose rights a worker uses for this run: no more than the request had that asked."""
        if not self.sent_by or self.publish_asked_by:
            return self.publish_asked_by or self.owner
        narrowed = copy(self.sent_by)
        narrowed.is_maintainer, narrowed.is_narrowed = False, True
        return narrowed

    @property
    def is_finished(self) -> bool:
        return self.status in (RunStatus.GRADED, RunStatus.REJECTED, RunStatus.CANCELLED)


class HandedIn(models.Model):
    """What a run handed in for one task after one turn."""

    task = models.ForeignKey(Task, models.PROTECT, related_name="+")
    # The finished app, or else a patch against the task's starting project, or else a layer.
    tree = BlobField()
    patch = BlobField(is_tree=False)
    layer = BlobField(is_tree=False)
    log = BlobField(is_tree=False)
    # A fullpass_formats.runs.effort.Effort, or null where nothing is known.
    effort = models.JSONField(null=True)

    class Meta:
        abstract = True

    @property
    def app(self) -> list[str]:
        return [self.tree, self.patch, self.layer]


class Solution(HandedIn):
    """The first turn, which the scores are of."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="solutions")

    class Meta:
        constraints = [models.UniqueConstraint("run", "task", name="one_solution_per_task")]

    def __str__(self) -> str:
        return f"{self.task} of run {self.run_id}"


class LaterSolution(HandedIn):
    """The whole state after a follow-up, with the log and the effort of that turn alone."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="later_solutions")
    # From 2.
    turn = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint("run", "task", "turn", name="one_solution_per_turn")]

    def __str__(self) -> str:
        return f"{self.task} of run {self.run_id}, turn {self.turn}"
