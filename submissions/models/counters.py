"""Running totals and times, which every machine adds to and the metrics read."""

from django.db import models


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

    name = models.CharField(max_length=40, primary_key=True)
    ran_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
