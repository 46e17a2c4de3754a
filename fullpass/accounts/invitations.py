"""Links with which one person may sign up, even where sign-up is closed."""

import secrets
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.accounts.tokens import digest_of
from leaderboard.models import Invitation, User

VALID_FOR = timedelta(days=7)


def unused() -> QuerySet[Invitation]:
    return Invitation.objects.filter(used_by=None, expires_at__gt=timezone.now())


@transaction.atomic
def invite(maintainer: User, note: str, form_id: UUID | None = None) -> str:
    """Returns the link's key, which is not stored. A form that is sent twice invites once."""
    key = secrets.token_urlsafe(32)
    fields = {
        "digest": digest_of(key),
        "note": note,
        "invited_by": maintainer,
        "expires_at": timezone.now() + VALID_FOR,
    }
    invitation, is_new = Invitation.objects.get_or_create(
        form_id=form_id or uuid4(), defaults=fields
    )
    if not is_new:
        message = "That link was made already, and cannot be shown again. No second one was made."
        raise InvalidInput.because("already_made", message)
    # The note names a person, and the log outlives their account.
    events.record(events.Tag.INVITATION_MADE, None, maintainer, f"Invitation {invitation.id}")
    return key


def find(key: str) -> Invitation | None:
    return unused().filter(digest=digest_of(key)).first()


def use(invitation_id: int, user: User) -> bool:
    """False if the invitation has expired or has been used."""
    mine = Invitation.objects.filter(id=invitation_id, used_by=user)
    return mine.exists() or bool(unused().filter(id=invitation_id).update(used_by=user))


@transaction.atomic
def revoke(invitation: Invitation, maintainer: User) -> None:
    if unused().filter(id=invitation.id).update(expires_at=timezone.now()):
        reason = f"Invitation {invitation.id}"
        events.record(events.Tag.INVITATION_REVOKED, None, maintainer, reason)


def revoke_all_by(user: User) -> None:
    unused().filter(invited_by=user).update(expires_at=timezone.now())
