"""Issue and recognise API tokens."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db import OperationalError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard.access import memberships
from leaderboard.models import ApiToken, User

DEFAULT_DAYS, MOST_DAYS = 90, 366
# A token's use is written at most this often, so that reading the API seldom writes.
_USE_NOTED_EVERY = timedelta(minutes=1)


def digest_of(secret: str) -> str:
    # A token or an invitation is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


def scopes_for(user: User, team: User | None = None) -> list[ApiToken.Scope]:
    """From the narrowest to the widest. A team's token never has a maintainer's rights."""
    may_maintain = user.is_maintainer and team is None
    return [scope for scope in ApiToken.Scope if may_maintain or scope != scope.MAINTAIN]


def issue_token(
    user: User,
    name: str = "",
    form_id: UUID | None = None,
    scope: str = "",
    days: int = DEFAULT_DAYS,
    team: User | None = None,
) -> str:
    """With no scope, it can do what its user can now. A form that is sent twice makes one token."""
    scopes = scopes_for(user, team)
    if scope and scope not in scopes:
        raise InvalidInput.because("bad_scope", f"Choose one of the scopes {', '.join(scopes)}.")
    if not 1 <= days <= MOST_DAYS:
        raise InvalidInput.because("bad_expiry", f"A token lasts from 1 to {MOST_DAYS} days.")
    token = f"fp_{secrets.token_urlsafe(32)}"
    fields = {
        "user": user,
        "team": team,
        "name": name,
        "digest": digest_of(token),
        "prefix": token[:9],
        "scope": scope or scopes[-1],
        "expires_at": timezone.now() + timedelta(days=days),
    }
    if form_id is None:
        ApiToken.objects.create(**fields)
    elif not ApiToken.objects.get_or_create(form_id=form_id, defaults=fields)[1]:
        message = "That token was made already, and cannot be shown again. No second one was made."
        raise InvalidInput.because("already_made", message)
    return token


def valid_tokens() -> QuerySet[ApiToken]:
    in_team = memberships().filter(team=OuterRef("team"), person=OuterRef("user"))
    usable = ApiToken.objects.filter(
        Q(team=None) | Q(Exists(in_team), team__is_active=True),
        revoked_at=None,
        user__is_active=True,
    )
    return usable.exclude(expires_at__lte=timezone.now())


def use_token(secret: str) -> ApiToken | None:
    """The token, if it is valid. Its `user` has no more rights than its scope: never save that."""
    token = valid_tokens().select_related("user", "team").filter(digest=digest_of(secret)).first()
    if token is None:
        return None
    now = timezone.now()
    if not token.last_used_at or now - token.last_used_at > _USE_NOTED_EVERY:
        # A database that cannot be written, as on a full disk, can still be read.
        with suppress(OperationalError):
            ApiToken.objects.filter(id=token.id).update(last_used_at=now)
    loses_role = token.user.is_maintainer and token.scope != ApiToken.Scope.MAINTAIN
    token.user.is_maintainer &= not loses_role
    token.user.is_narrowed = loses_role or token.team is not None
    token.user.confined_to = token.team
    return token


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now())


def revoke_all_tokens(user: User) -> None:
    ApiToken.objects.filter(Q(user=user) | Q(team=user), revoked_at=None).update(
        revoked_at=timezone.now()
    )
