"""Runs whose results were graded elsewhere."""

from django.db import models

from leaderboard.models import Run


class ImportedRun(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="imported")
    # Shared by the runs of one import, which counts once against the daily bound.
    batch = models.UUIDField()
    # Of the results alone. The tags stay on the run, where a merge of names keeps them right.
    fingerprint = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return f"import of run {self.run_id}"
