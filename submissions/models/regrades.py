"""Gradings that a maintainer looks at before they count."""

from django.db import models
from django.urls import reverse

from leaderboard.models import Assessment, BenchmarkVersion


class Regrade(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        APPLIED = "applied"
        DISCARDED = "discarded"

    version = models.ForeignKey(BenchmarkVersion, models.CASCADE, related_name="regrades")
    # If so, its grader becomes the one that the board shows by default.
    whole_board = models.BooleanField()
    drafts = models.ManyToManyField(Assessment, related_name="regrades")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Regrade {self.id} of {self.version}"

    def get_absolute_url(self) -> str:
        return reverse("regrade", args=[self.id])
