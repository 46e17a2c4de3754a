"""People, and the tokens that their scripts use."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    is_maintainer = models.BooleanField(default=False)


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100, blank=True)
    # The token itself is never stored; its first characters let its owner recognise it.
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=12)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"
