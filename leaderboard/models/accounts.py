"""People: their invitations, their scripts' tokens, their rate limits and their unsent mail."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    is_maintainer = models.BooleanField(default=False)
    # A suspended account is inactive like a deleted one, but keeps its name and its runs.
    suspended_at = models.DateTimeField(null=True, blank=True)
    # Where they last signed in. Links in their mail start with it, if FULLPASS_URL is unset.
    site_url = models.CharField(max_length=300, blank=True)

    @property
    def is_deleted(self) -> bool:
        return not self.is_active and self.suspended_at is None


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        READ = "read", "Read"
        SUBMIT = "submit", "Read and submit"
        # Tokens from before there were scopes have this one, whoever owns them.
        MAINTAIN = "maintain", "All that you can do"

    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100, blank=True)
    # The token itself is never stored; its first characters let its owner recognise it.
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=12)
    # Of the form that made it, so that sending that form again makes no second token.
    form_id = models.UUIDField(null=True, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.MAINTAIN)
    # Null on tokens from before they expired.
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"


class Invitation(models.Model):
    """A link with which one person may sign up, even where sign-up is closed."""

    # The link itself is never stored.
    digest = models.CharField(max_length=64, unique=True)
    form_id = models.UUIDField(null=True, unique=True)
    note = models.CharField(max_length=100, blank=True)
    invited_by = models.ForeignKey(User, models.PROTECT, related_name="invitations")
    created_at = models.DateTimeField(auto_now_add=True)
    # Revoking an invitation makes it expire at once.
    expires_at = models.DateTimeField()
    used_by = models.OneToOneField(User, models.SET_NULL, null=True, related_name="invitation")

    def __str__(self) -> str:
        return self.note or f"Invitation {self.id}"


class UnsentMail(models.Model):
    """Written with the change that it tells of, and deleted once the mail server has taken it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="unsent_mails")
    subject = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.subject


class RateCount(models.Model):
    # A keyed hash of the limit and of whom it counts, so that no address is stored.
    key = models.CharField(max_length=64, primary_key=True)
    used = models.PositiveIntegerField(default=0)
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.used} until {self.until}"
