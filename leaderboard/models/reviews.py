"""Maintainers' reviews and corrections of verdicts, and submitters' disputes of tasks."""

import uuid

from django.db import models
from django.urls import reverse

from leaderboard.models.accounts import User
from leaderboard.models.assessments import Assessment, Grader, TaskResult
from leaderboard.models.benchmarks import Task
from leaderboard.models.runs import Run


class Dispute(models.Model):
    """It names a whole task, because its author may not know the criteria."""

    class State(models.TextChoices):
        OPEN = "open", "Open"
        UPHELD = "upheld", "Grade unchanged"
        CORRECTED = "corrected", "Grade corrected"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="disputes")
    task = models.ForeignKey(Task, models.PROTECT, related_name="+")
    grader = models.ForeignKey(Grader, models.PROTECT, related_name="+")
    reason = models.TextField()
    # The task's verdicts when the dispute was opened. Its outcome says whether they changed.
    verdicts = models.TextField(blank=True)
    # What the maintainer who closed it wrote to the owner.
    answer = models.TextField(blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    created_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(
                "run", "task", condition=models.Q(state="open"), name="one_open_dispute_per_task"
            )
        ]

    def __str__(self) -> str:
        return f"dispute of {self.task}"

    def get_absolute_url(self) -> str:
        return reverse("dispute", args=[self.id])


class Review(models.Model):
    """One verdict assigned to one maintainer. Stored at once, so that nobody picks their own."""

    class Answer(models.TextChoices):
        PASS = "PASS", "Pass"
        PARTIAL = "PARTIAL", "Partial"
        FAIL = "FAIL", "Fail"
        UNSURE = "UNSURE", "Cannot tell"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="reviews")
    # As the grader left it: never a correction's copy.
    result = models.ForeignKey(TaskResult, models.CASCADE, related_name="reviews")
    number = models.PositiveIntegerField()
    # Null for the random sample.
    dispute = models.ForeignKey(Dispute, models.CASCADE, null=True, related_name="reviews")
    answer = models.CharField(max_length=7, choices=Answer, blank=True)
    # The latest assessment that a correction from this review made.
    correction = models.ForeignKey(Assessment, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    answered_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"review of criterion {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("review-verdict", args=[self.id])


class Correction(models.Model):
    """A person's verdict, which stands in every grading of its run and of the run's copies."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="corrections")
    task = models.ForeignKey(Task, models.PROTECT, related_name="+")
    number = models.PositiveIntegerField()
    # The criterion's text, by which it is found in another grading.
    criterion = models.TextField(blank=True)
    verdict = models.CharField(max_length=7)
    reason = models.TextField()
    # The runs that lost it before corrections were kept. It is left out of them until restored.
    dropped_from = models.ManyToManyField(Run, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"correction of criterion {self.number} of {self.task}"


class Dismissal(models.Model):
    """A maintainer has read a flag and found no fault. It holds wherever the same flag recurs."""

    # The run that was uploaded, which stands for its copies too.
    origin = models.ForeignKey(Run, models.CASCADE, related_name="+")
    # A result's `flag_digest`, or the id of the event that flagged the whole run.
    flag = models.CharField(max_length=64)
    maintainer = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint("origin", "flag", name="one_dismissal")]

    def __str__(self) -> str:
        return f"dismissal of a flag of run {self.origin_id}"
