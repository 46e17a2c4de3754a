"""Stored files that are on their way out."""

from django.db import models


class UnusedFile(models.Model):
    """No record named this file when the clean-up looked. Deleting the row saves the file."""

    name = models.CharField(max_length=200, primary_key=True)
    found_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
