"""Runs whose solutions were handed in for another version of their benchmark."""

from django.db import models

from leaderboard.models import Run


class CarriedRun(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="carried")
    # The run that was uploaded, however many versions lie between.
    origin = models.ForeignKey(Run, models.PROTECT, related_name="carried_to")

    def __str__(self) -> str:
        return f"run {self.run_id}, carried over from {self.origin_id}"
