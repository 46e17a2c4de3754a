"""What a board shows: its rows, and published tables that lack one of the two metrics."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.db import models

from leaderboard.models.accounts import User
from leaderboard.models.agents import HarnessVersion, LanguageModel
from leaderboard.models.assessments import Assessment, Figures, Grader, Provenance
from leaderboard.models.benchmarks import BenchmarkVersion, TaskSet
from leaderboard.models.runs import Visibility


class Entry(Figures):
    """The mean over one owner's published runs of one model, harness version and settings.

    When the figures change, the entry is retired and another takes its place, so that a figure
    once quoted can always be found.
    """

    class Change(models.TextChoices):
        PUBLISHED = "published", "A run was published"
        WITHDRAWN = "withdrawn", "A run was withdrawn"
        CORRECTED = "corrected", "A grade was corrected"
        RENAMED = "renamed", "Two names were merged"
        LEFT_OUT = "left_out", "A task that cannot be graded was left out"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # The row's public id: the same for an entry and those that replace it.
    row_id = models.UUIDField(db_index=True)
    task_set = models.ForeignKey(TaskSet, models.PROTECT, related_name="entries")
    provenance = models.CharField(max_length=15, choices=Provenance)
    grader = models.ForeignKey(Grader, models.PROTECT, null=True, related_name="entries")
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="entries")
    model = models.ForeignKey(LanguageModel, models.PROTECT, related_name="entries")
    harness_version = models.ForeignKey(HarnessVersion, models.PROTECT, related_name="entries")
    settings = models.JSONField(default=dict)
    run_by_site = models.BooleanField(default=False)
    # A results.conditions.Conditions over all its runs, where this site ran them.
    conditions = models.JSONField(null=True)

    assessments = models.ManyToManyField(Assessment, related_name="entries")
    runs = models.PositiveIntegerField()
    unpublished_runs = models.PositiveIntegerField(default=0)
    # Task results, over all its runs, that count as zero although no app was graded.
    missing_results = models.PositiveIntegerField(null=True)
    errored_results = models.PositiveIntegerField(null=True)
    # Tasks whose judge, in some run, had no transcript of their audio or video.
    unheard_tasks = models.PositiveIntegerField(default=0)
    # The benchmark has caps, and some task has no figure to hold against one of them.
    caps_unchecked = models.BooleanField(default=False)
    citation = models.TextField(blank=True)
    citation_url = models.URLField(blank=True, max_length=500)
    tasks_passed = models.FloatField()
    full_pass_interval = models.JSONField()
    strict_interval = models.JSONField(null=True)
    # The lowest and highest score of a run. Null without repeats.
    full_pass_spread = models.JSONField(null=True)
    strict_spread = models.JSONField(null=True)
    # Each task's mean over the runs, by metric, in task order. Null for cited figures.
    task_shares = models.JSONField(null=True)

    created_at = models.DateTimeField(auto_now_add=True)
    created_because = models.CharField(max_length=12, choices=Change)
    retired_at = models.DateTimeField(null=True)
    retired_because = models.CharField(max_length=12, choices=Change, blank=True)

    # What an entry that is on no board averages. It is never saved, and `row_id` is a run's id.
    pooled: Sequence[Assessment] = ()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "row_id", condition=models.Q(retired_at=None), name="one_entry_per_row"
            )
        ]
        indexes = [models.Index(fields=["task_set", "retired_at", "provenance", "grader"])]

    def __str__(self) -> str:
        return f"{self.model} in {self.harness_version}"

    @property
    def is_private(self) -> bool:
        return any(each.run.visibility != Visibility.PUBLISHED for each in self.pooled)

    def live_assessments(self) -> list[Assessment]:
        """One for each of its runs, oldest first."""
        return list(self.pooled or self.assessments.select_related("run").order_by("created_at"))

    @property
    def follow_ups(self) -> list[dict[str, Any]]:
        return self.curves or []

    @property
    def unanswered(self) -> int:
        return (self.missing_results or 0) + (self.errored_results or 0)


class CitedTable(models.Model):
    class Kind(models.TextChoices):
        # Rows of facet, group, within, tasks, model, harness and strict.
        BREAKDOWNS = "breakdowns"
        # Rows of track, model, harness, harness_version and value, which is null where unknown.
        HARNESS_STUDY = "harness_study"

    version = models.ForeignKey(BenchmarkVersion, models.CASCADE, related_name="cited_tables")
    kind = models.CharField(max_length=20, choices=Kind)
    citation = models.TextField()
    citation_url = models.URLField(blank=True, max_length=500)
    caveats = models.JSONField(default=list)
    rows = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("version", "kind", name="one_cited_table_per_kind")]

    def __str__(self) -> str:
        return f"{self.kind} of {self.version}"
