"""The counters behind rate limits."""

from django.db import models


class RateCount(models.Model):
    # A keyed hash of the limit and of whom it counts, so that no address is stored.
    key = models.CharField(max_length=64, primary_key=True)
    used = models.PositiveIntegerField(default=0)
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.used} until {self.until}"
