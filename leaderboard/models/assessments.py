"""Gradings of a run. A finished assessment never changes: a correction adds another."""

import uuid
from typing import TYPE_CHECKING, Self

from django.db import models
from django.urls import reverse

from fullpass_formats.grades.causes import Cause, cause_of
from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Outcome, decode
from grading.identity import CHECKS, GraderIdentity
from leaderboard.models.benchmarks import Task, TaskSet
from leaderboard.models.fields import BlobField
from leaderboard.models.runs import Run


class Provenance(models.TextChoices):
    """In the order in which a board prefers them."""

    GRADED = "graded", "Graded by this site"
    SELF_REPORTED = "self_reported", "Self-reported"
    PUBLISHED = "published", "Quoted from sources"


class Grader(models.Model):
    """What produced the verdicts. Grades from two graders are never ranked together."""

    CHECKS = CHECKS

    slug = models.CharField(max_length=250, unique=True)
    judge_model = models.CharField(max_length=200, blank=True)
    refuter_model = models.CharField(max_length=200, blank=True)
    mode = models.CharField(max_length=20)
    prompt_digest = models.CharField(max_length=64, blank=True)
    # Totals for its report card, kept by reviews/report_cards.py. Null until first counted.
    counts = models.JSONField(null=True)
    # The settings that can change a verdict.
    settings = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return str(self.identity)

    @property
    def identity(self) -> GraderIdentity:
        return GraderIdentity(
            self.mode, self.judge_model, self.refuter_model, self.prompt_digest, self.settings
        )


class Assessment(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="assessments")
    provenance = models.CharField(max_length=15, choices=Provenance)
    # Null where the grading was done elsewhere, or has not begun.
    grader = models.ForeignKey(Grader, models.PROTECT, null=True, related_name="assessments")
    citation = models.TextField(blank=True)
    citation_url = models.URLField(blank=True, max_length=500)
    # Counts on its grader's board while its run is published.
    is_live = models.BooleanField(default=False)
    # A regrade that has not gone live. Only maintainers see it.
    is_draft = models.BooleanField(default=False)
    # The assessment that this one copies, with a reviewer's correction.
    corrects = models.ForeignKey("self", models.PROTECT, null=True, related_name="corrections")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)
    # When its evidence files went, for their age or with their owner's account.
    evidence_dropped_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return str(self.id)

    def get_absolute_url(self) -> str:
        return reverse("assessment", args=[self.id])


class TaskResults(models.QuerySet["TaskResult"]):
    def counted_in(self, task_set: TaskSet) -> Self:
        counted = self.exclude(outcome=Outcome.LEFT_OUT)
        return counted if task_set.key == TaskSet.ALL else counted.filter(task__track=task_set.key)


class Result(models.Model):
    """The grade of one task after one turn."""

    outcome = models.CharField(
        max_length=15, choices=[(o.value, o.replace("_", " ").capitalize()) for o in Outcome]
    )
    # Kept beside the verdicts, because an imported result may give nothing else.
    full_pass = models.BooleanField()
    # One letter per criterion, before and after refutation. Empty where not reported.
    first_verdicts = models.TextField(blank=True)
    verdicts = models.TextField(blank=True)
    # What `verdicts` held before a reviewer changed it. Empty where none did.
    uncorrected_verdicts = models.TextField(blank=True)
    # A reward between 0 and 1 that came with no tests. It is the task's coverage.
    partial_reward = models.FloatField(null=True)
    # The digest of the image that the task ran in. Empty in the sandbox.
    image = models.CharField(max_length=200, blank=True)
    # Why the outcome is not `graded`, for the submitter.
    message = models.TextField(blank=True)
    # Why the grader found it unfinished. Empty for an import. Read `cause`.
    noted_cause = models.CharField(max_length=20, blank=True)
    # The first few of the submitted files whose changes were not graded, also for the submitter.
    dropped = models.JSONField(default=list)
    # The rest, but for the evidence, repeats it in a form that queries can count.
    # Who gave each first verdict: C for a check, M a model, R a rule. Corrections leave it be.
    sources = models.TextField(blank=True)
    # The model judge's verdict where a check decided, and "-" where it gave none.
    second_opinions = models.TextField(blank=True)
    replies = models.PositiveIntegerField(default=0)
    unreadable_replies = models.PositiveIntegerField(default=0)
    addresses_judge = models.BooleanField(default=False)
    # Equal where the task and all that a person should read in it are. Empty with no flag.
    flag_digest = models.CharField(max_length=64, blank=True)
    # The task attaches audio or video, and its judge had no transcript of it.
    unheard = models.BooleanField(default=False)
    attribution = models.CharField(max_length=15, blank=True)
    # A tree: the reasons, and the files of the observations that they cite.
    evidence = BlobField()

    if TYPE_CHECKING:
        assessment: "models.ForeignKey[Assessment, Assessment]"
        task: "models.ForeignKey[Task, Task]"
        task_id: int
        turn: int

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.task}: {self.outcome}"

    @property
    def query(self) -> str:
        """It ends the addresses of its page, its evidence and its log."""
        return f"?turn={self.turn}" if self.turn > 1 else ""

    @property
    def tally(self) -> Tally | None:
        if not self.verdicts or self.outcome == Outcome.LEFT_OUT:
            return None
        return Tally.of(decode(self.verdicts), self.partial_reward)

    @property
    def cause(self) -> Cause | None:
        noted = Cause(self.noted_cause) if self.noted_cause else None
        return cause_of(Outcome(self.outcome), self.full_pass, noted)

    @property
    def grader_verdicts(self) -> str:
        """After refutation, and before any correction."""
        return self.uncorrected_verdicts or self.verdicts

    @property
    def overturned(self) -> int:
        """How many verdicts the refutation lowered."""
        return sum(a != b for a, b in zip(self.first_verdicts, self.grader_verdicts, strict=False))

    @property
    def corrected(self) -> int:
        """How many verdicts differ from the grader's because a reviewer changed them."""
        return sum(a != b for a, b in zip(self.grader_verdicts, self.verdicts, strict=True))


class TaskResult(Result):
    """The first turn, which the scores are of."""

    turn = 1
    assessment = models.ForeignKey(Assessment, models.CASCADE, related_name="results")
    task = models.ForeignKey(Task, models.PROTECT, related_name="results")
    # On a correction's copies: the result that the grader produced.
    original = models.ForeignKey("self", models.CASCADE, null=True, related_name="copies")
    # Equal where app, task and grader are. Empty where a model judged, or nothing was graded.
    reuse_key = models.CharField(max_length=64, blank=True)

    objects = TaskResults.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("assessment", "task", name="one_result_per_task")]
        indexes = [
            # Imported results are most of the table, and have no key.
            models.Index(
                fields=["reuse_key"], name="by_reuse_key", condition=models.Q(reuse_key__gt="")
            ),
            models.Index(
                fields=["assessment"], name="flagged", condition=models.Q(flag_digest__gt="")
            ),
        ]


class LaterResult(Result):
    """A task has one for each follow-up, up to the one that its grader found complete."""

    assessment = models.ForeignKey(Assessment, models.CASCADE, related_name="later_results")
    task = models.ForeignKey(Task, models.PROTECT, related_name="+")
    # From 2.
    turn = models.PositiveSmallIntegerField()
    # Whether the grader failed something that it had passed in the turn before.
    broke = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint("assessment", "task", "turn", name="one_result_per_turn")
        ]

    @classmethod
    def like(cls, result: Result) -> Self:
        """An unsaved copy of its grade."""
        return cls(**{field.name: getattr(result, field.name) for field in Result._meta.fields})


class Figures(models.Model):
    """Percentages. Null is "not reported"."""

    full_pass = models.FloatField()
    strict = models.FloatField(null=True)
    graded = models.FloatField(null=True)
    effort = models.JSONField(default=dict)
    # How many tasks they are on, where some of the task set's were left out.
    task_count = models.PositiveIntegerField(null=True)
    # A fullpass_formats.runs.turns.Curve for each kind of follow-up. Null where no run had any.
    curves = models.JSONField(null=True)

    if TYPE_CHECKING:
        task_set: "models.ForeignKey[TaskSet, TaskSet]"

    class Meta:
        abstract = True

    @property
    def counted(self) -> TaskSet:
        """The tasks that these figures are on."""
        return self.task_set.for_uploads(self.task_count) if self.task_count else self.task_set


class Score(Figures):
    """An assessment's figures on one task set: computed from its task results, or cited."""

    assessment = models.ForeignKey(Assessment, models.CASCADE, related_name="scores")
    task_set = models.ForeignKey(TaskSet, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["task_set_id"]
        constraints = [models.UniqueConstraint("assessment", "task_set", name="one_score")]

    def __str__(self) -> str:
        return f"{self.assessment_id} on {self.task_set}"
