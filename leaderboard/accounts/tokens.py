"""Issue and recognise API tokens."""

import hashlib
import secrets
from uuid import UUID

from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard.models import ApiToken, User


def digest_of(secret: str) -> str:
    # A token or an invitation is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(user: User, name: str = "", form_id: UUID | None = None) -> str:
    """A form that is sent twice, as by a reload, makes one token."""
    token = f"fp_{secrets.token_urlsafe(32)}"
    fields = {"user": user, "name": name, "digest": digest_of(token), "prefix": token[:9]}
    if form_id is None:
        ApiToken.objects.create(**fields)
    elif not ApiToken.objects.get_or_create(form_id=form_id, defaults=fields)[1]:
        message = "That token was made already, and cannot be shown again. No second one was made."
        raise InvalidInput.because("already_made", message)
    return token


def user_for_token(token: str) -> User | None:
    return User.objects.filter(
        api_tokens__digest=digest_of(token), api_tokens__revoked_at=None, is_active=True
    ).first()


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now())


def revoke_all_tokens(user: User) -> None:
    user.api_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
