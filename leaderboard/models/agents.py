"""Models and harnesses. Each is a row that many spellings lead to, never free text."""

from django.db import models

NAME_LENGTH = 100
UNKNOWN_VERSION = "unknown"


class Named(models.Model):
    slug = models.CharField(max_length=2 * NAME_LENGTH, unique=True)
    name = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class LanguageModel(Named):
    organization = models.CharField(max_length=NAME_LENGTH, blank=True)


class Harness(Named):
    pass


class Alias(models.Model):
    key = models.CharField(max_length=2 * NAME_LENGTH, unique=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.key


class ModelAlias(Alias):
    target = models.ForeignKey(LanguageModel, models.CASCADE, related_name="aliases")


class HarnessAlias(Alias):
    target = models.ForeignKey(Harness, models.CASCADE, related_name="aliases")


class HarnessVersion(models.Model):
    harness = models.ForeignKey(Harness, models.PROTECT, related_name="versions")
    label = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint("harness", "label", name="one_harness_version")]

    def __str__(self) -> str:
        return f"{self.harness} {self.shown_label}" if self.is_known else str(self.harness)

    @property
    def shown_label(self) -> str:
        """A bare number would read as a part of the harness's name."""
        return f"v{self.label}" if self.label.isdigit() else self.label

    @property
    def is_known(self) -> bool:
        return self.label != UNKNOWN_VERSION
