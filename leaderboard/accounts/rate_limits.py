"""Rate limits, counted in the database: every web worker shares it, with or without Redis."""

import ipaddress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import ceil

from django.conf import settings
from django.db.models import F
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.utils.crypto import salted_hmac

from leaderboard.access import Viewer, is_maintainer
from leaderboard.models import RateCount
from leaderboard.refusals import TooMany

# Set in `request.META` where the connection is a proxy's whose word cannot be trusted: to the
# address that it forwarded, or to nothing.
CLAIMED_ADDRESS = "fullpass.claimed_address"
# All who come through such a proxy share this many times a limit.
PROXY_CEILING = 20


@dataclass(frozen=True)
class Limit:
    """At most `most` of `what`, in a window that opens with the first of them."""

    what: str
    most: int
    minutes: int


SIGN_INS = Limit("attempts to sign in", 30, 10)
# More than one address can spend, so that nobody locks another out from one machine.
SIGN_INS_TO_ACCOUNT = Limit("attempts to sign in to this account", 250, 60)
CODES = Limit("codes for this account", 20, 60)
SIGN_UPS = Limit("attempts to sign up", 30, 60)
RESETS = Limit("password resets", 20, 60)
RESETS_OF_ACCOUNT = Limit("password resets for this address", 5, 60)
MAILS = Limit("mails to this address", 10, 60)
ACCOUNT_CHANGES = Limit("changes to an account", 20, 60)
INVITATIONS = Limit("invitations to teams", 60, 60)
TOKENS = Limit("new tokens", 30, 60)
UPLOADS = Limit("uploads", 120, 60)
UPLOAD_PARTS = Limit("parts of uploads", 5000, 60)
IMPORTS = Limit("imports", 120, 60)
COMPARISONS = Limit("new comparisons", 600, 10)
DOWNLOADS = Limit("downloads", 30, 60)
SCHEMAS = Limit("requests for the API's schema", 120, 10)
TASK_LISTS = Limit("requests for task lists and logs", 1500, 10)


def charge(limit: Limit, viewer: Viewer, request: HttpRequest) -> None:
    """Count a request against its user or, for a visitor, its address. Maintainers go free."""
    if not viewer.is_authenticated:
        charge_address(limit, request)
    elif not is_maintainer(viewer):
        spend(limit, f"user {viewer.pk}")


def charge_address(limit: Limit, request: HttpRequest) -> None:
    """An address that may be forged only narrows a limit, so forging one gains nothing."""
    connection = _subscriber(request.META.get("REMOTE_ADDR", ""))
    if CLAIMED_ADDRESS in request.META:
        if claimed := request.META[CLAIMED_ADDRESS]:
            spend(limit, f"{_subscriber(claimed)} through {connection}")
        limit = replace(limit, most=limit.most * PROXY_CEILING)
    spend(limit, connection)


def _subscriber(text: str) -> str:
    """An IPv6 subscriber has a whole /64 to choose from, so that counts as one address."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return "unknown address"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def spend(limit: Limit, who: str) -> None:
    """Raises TooMany past the limit. Call it outside a transaction, which could undo the count."""
    now = timezone.now()
    closing = now + timedelta(minutes=limit.minutes)
    if settings.RATE_LIMITS and (until := take(limit.what, who, limit.most, closing)):
        raise _refusal(limit, now, until)


def take(what: str, who: str, most: int, closing: datetime) -> datetime | None:
    """Count one, in a window that closes then if it is new. If all are used: when it closes."""
    key = salted_hmac(what, who.encode(errors="replace"), algorithm="sha256").hexdigest()
    now = timezone.now()
    window = RateCount.objects.filter(key=key, until__gt=now)
    while not window.filter(used__lt=most).update(used=F("used") + 1):
        if spent := window.filter(used__gte=most).first():
            return spent.until
        if closing <= now:
            break
        # Whoever opens a window deletes those that have closed.
        RateCount.objects.filter(until__lte=now).delete()
        RateCount.objects.bulk_create([RateCount(key=key, until=closing)], ignore_conflicts=True)
    return None


def _refusal(limit: Limit, now: datetime, until: datetime) -> TooMany:
    wait = ceil((until - now) / timedelta(minutes=1))
    message = (
        f"Too many {limit.what}: the limit is {limit.most} in {limit.minutes} minutes. "
        f"Try again in {wait} minute{pluralize(wait)}."
    )
    return TooMany("rate_limited", message, until)
