"""How much one person may import. `importers/limits.py` has the size of one import."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput
from leaderboard.accounts import rate_limits
from leaderboard.models import User
from leaderboard.refusals import TooMany
from submissions.models import ImportedRun, ImportJob

# A refused, previewed or repeated import stores nothing, but reading it takes as long.
ATTEMPTS_PER_IMPORT = 10
UNFINISHED_IMPORTS = 3
_DAY = timedelta(days=1)


def check_size(size: int) -> None:
    if size > UPLOADED.files.archive_bytes:
        message = (
            f"An import may have {size_in_words(UPLOADED.files.archive_bytes)}. Leave out logs and "
            "trajectories: `fullpass import --site` sends only the result files."
        )
        raise InvalidInput.because("archive_too_large", message, "file")


def count_attempt(user: User) -> None:
    """Call outside a transaction, which could undo the count."""
    most = ATTEMPTS_PER_IMPORT * settings.DAILY_IMPORTS
    if rate_limits.take("attempts to import", f"user {user.id}", most, _midnight() + _DAY):
        raise _spent(f"{most} attempts to import")


def check_imports_left(user: User) -> None:
    """It is exact after `lock_person`, in the transaction that adds the runs."""
    today = ImportedRun.objects.filter(run__owner=user, run__created_at__gte=_midnight())
    if today.values("batch").distinct().count() >= settings.DAILY_IMPORTS:
        raise _spent(f"{settings.DAILY_IMPORTS} imports")


def check_unfinished(user: User) -> None:
    if user.import_jobs.filter(state__in=ImportJob.UNFINISHED).count() >= UNFINISHED_IMPORTS:
        message = f"{UNFINISHED_IMPORTS} large imports of yours have not ended. Wait for one."
        raise TooMany("rate_limited", message, timezone.now() + timedelta(seconds=30))


def _midnight() -> datetime:
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def _spent(allowance: str) -> TooMany:
    reset = _midnight() + _DAY
    message = f"You have used today's {allowance}. They reset on {reset:%Y-%m-%d at %H:%M} UTC."
    return TooMany("quota_spent", message, reset)
