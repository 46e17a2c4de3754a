"""Issue and recognise API tokens."""

import hashlib
import secrets

from django.utils import timezone

from leaderboard.models import ApiToken, User


def _digest(token: str) -> str:
    # A token is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(token.encode()).hexdigest()


def issue_token(user: User, name: str = "") -> str:
    token = f"fp_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(user=user, name=name, digest=_digest(token), prefix=token[:9])
    return token


def user_for_token(token: str) -> User | None:
    return User.objects.filter(
        api_tokens__digest=_digest(token), api_tokens__revoked_at=None, is_active=True
    ).first()


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now())
