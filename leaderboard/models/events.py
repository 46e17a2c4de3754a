"""Who did what, when and why. Rows are only ever added."""

from django.db import models

from leaderboard.models.accounts import User
from leaderboard.models.benchmarks import Benchmark
from leaderboard.models.runs import Run


class Event(models.Model):
    # Tags such as "run.published". Not choices, so that a new tag needs no migration.
    tag = models.CharField(max_length=40)
    # Null where Fullpass itself or the operator's command line acted.
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="events")
    benchmark = models.ForeignKey(Benchmark, models.PROTECT, null=True, related_name="events")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="events")
    # Whose account was changed.
    person = models.ForeignKey(User, models.PROTECT, null=True, related_name="account_events")
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.tag
