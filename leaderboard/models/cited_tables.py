"""Published figures that are no ranking, since they lack one of the two metrics."""

from django.db import models

from leaderboard.models.benchmarks import BenchmarkVersion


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
