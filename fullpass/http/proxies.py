"""Learn a request's address and scheme from the proxies in front of the server."""

import ipaddress
import logging
import re
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from fullpass.http.errors import error_response
from leaderboard.accounts.rate_limits import CLAIMED_ADDRESS

logger = logging.getLogger(__name__)

SHARED_LIMITS = (
    "Requests come through a proxy that FULLPASS_PROXIES does not account for, so all visitors "
    "share a ceiling on each rate limit, and none is redirected to HTTPS. Set it to the number of "
    "proxies, usually 1, and have each add to X-Forwarded-For."
)
_FORWARDING_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
# Some load balancers add the port: 203.0.113.7:4711, or [2001:db8::7]:4711.
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


class TrustProxies:
    """Corrects the request itself, so that Django, allauth and the rate limits all agree."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.has_warned = False

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if settings.NO_SANDBOX and any(name in request.headers for name in _FORWARDING_HEADERS):
            message = "This site runs submitted code with no sandbox, so it answers no proxy."
            return error_response(request, 403, "no_sandbox", message)
        if sender := _forwarded_for(request, settings.PROXIES or 0):
            request.META["REMOTE_ADDR"] = sender
        elif _came_by_proxy(request):
            request.META[CLAIMED_ADDRESS] = _forwarded_for(request, 1)
            if not self.has_warned:
                logger.warning(SHARED_LIMITS)
                self.has_warned = True
        if scheme := _scheme(request):
            request.META["wsgi.url_scheme"] = scheme
        return self.get_response(request)


def has_public_name() -> bool:
    """Whether FULLPASS_URL or FULLPASS_HOSTS names a host that other machines can use."""
    return not all(map(_is_loopback, settings.NAMED_HOSTS))


def _is_loopback(host: str) -> bool:
    address = _parsed(host)
    return address.is_loopback if address else f".{host}".endswith(".localhost")


def _came_by_proxy(request: HttpRequest) -> bool:
    """Decided by the settings and the connection, and by nothing that a visitor sends."""
    peer = _parsed(request.META.get("REMOTE_ADDR", ""))
    # Health checks reach the server without a proxy.
    is_probe = any(re.search(path, request.path[1:]) for path in settings.SECURE_REDIRECT_EXEMPT)
    if peer is None or is_probe or settings.PROXIES == 0:
        return False
    # This server speaks no TLS, so an https site has a proxy in front, wherever that is.
    known = bool(settings.PROXIES) or settings.SECURE_SSL_REDIRECT
    return known or (peer.is_loopback and has_public_name())


def _last_values(request: HttpRequest, header: str, proxies: int) -> list[str]:
    """Each proxy appends one value to the header. Values before those came from the sender."""
    values = [value.strip() for value in request.headers.get(header, "").split(",")]
    return values[-proxies:] if proxies else []


def _forwarded_for(request: HttpRequest, proxies: int) -> str:
    values = _last_values(request, "X-Forwarded-For", proxies)
    return str(_parsed(values[0]) or "") if values and len(values) == proxies else ""


def _parsed(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    match = _WITH_PORT.fullmatch(text)
    try:
        return ipaddress.ip_address((match[1] or match[2]) if match else text)
    except ValueError:
        return None


def _scheme(request: HttpRequest) -> str | None:
    schemes = _last_values(request, "X-Forwarded-Proto", settings.PROXIES or 0)
    if schemes and schemes[0].lower() in ("http", "https"):
        return schemes[0].lower()
    # TLS ends at the proxy. If it names no scheme, assuming HTTP would cause a redirect loop.
    return "https" if settings.SECURE_SSL_REDIRECT else None
