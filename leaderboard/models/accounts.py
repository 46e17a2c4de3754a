"""People and teams, with their invitations, tokens, rate limits and unsent mail."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A person, or a team: an account that owns runs, and that nobody signs in to."""

    is_team = models.BooleanField(default=False)
    # A team's quota, where a maintainer has set one.
    daily_runs = models.PositiveIntegerField(null=True, blank=True)
    is_maintainer = models.BooleanField(default=False)
    # A suspended account is inactive like a deleted one, but keeps its name and its runs.
    suspended_at = models.DateTimeField(null=True, blank=True)
    # Where they last signed in. Links in their mail start with it, if FULLPASS_URL is unset.
    site_url = models.CharField(max_length=300, blank=True)

    # Not stored. During a request with a team's token, its maker acts for that team alone.
    confined_to: "User | None" = None
    # Not stored. Whether the request's token has fewer rights than this account.
    is_narrowed = False

    @property
    def is_deleted(self) -> bool:
        return not self.is_active and self.suspended_at is None


class Membership(models.Model):
    """An invitation until it is accepted. It is kept when it ends, for what its person has seen."""

    team = models.ForeignKey(User, models.CASCADE, related_name="members")
    person = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    is_owner = models.BooleanField(default=False)
    joined_at = models.DateTimeField(null=True)
    left_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "team", "person", condition=models.Q(left_at=None), name="one_open_membership"
            )
        ]

    def __str__(self) -> str:
        return f"{self.person} in {self.team}"


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        READ = "read", "Read"
        SUBMIT = "submit", "Read and submit"
        # Tokens from before there were scopes have this one, whoever owns them.
        MAINTAIN = "maintain", "All that you can do"

    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    # A team's token acts for that team alone, and only while `user`, who made it, is a member.
    team = models.ForeignKey(User, models.CASCADE, null=True, related_name="team_tokens")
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
