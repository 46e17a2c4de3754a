"""How much one person may import. Imports are read while the request waits."""

from datetime import datetime, timedelta

from django.conf import settings
from django.core.cache import cache
from django.utils import timezone

from fullpass_formats.limits import MIB, Limits
from leaderboard.models import User
from leaderboard.refusals import TooMany
from submissions.models import ImportedRun

UPLOAD_LIMITS = Limits(archive_bytes=32 * MIB, unpacked_bytes=256 * MIB, entries=20_000)
# A refused or repeated import stores nothing, but reading it takes as long.
ATTEMPTS_PER_IMPORT = 10
_DAY = timedelta(days=1)


def count_attempt(user: User) -> None:
    key = f"import-attempts:{user.id}:{_midnight():%Y-%m-%d}"
    # Not `incr`, which fails while Redis is away. A count lost to a race does no harm.
    attempts = cache.get(key, 0) + 1
    cache.set(key, attempts, _DAY.total_seconds())
    if attempts > (most := ATTEMPTS_PER_IMPORT * settings.DAILY_IMPORTS):
        raise _spent(f"{most} attempts to import")


def check_imports_left(user: User) -> None:
    """Call after `lock_person`, in the transaction that adds the runs."""
    today = ImportedRun.objects.filter(run__owner=user, run__created_at__gte=_midnight())
    if today.values("batch").distinct().count() >= settings.DAILY_IMPORTS:
        raise _spent(f"{settings.DAILY_IMPORTS} imports")


def _midnight() -> datetime:
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def _spent(allowance: str) -> TooMany:
    reset = _midnight() + _DAY
    message = f"You have used today's {allowance}. They reset on {reset:%Y-%m-%d at %H:%M} UTC."
    return TooMany("quota_spent", message, reset)
