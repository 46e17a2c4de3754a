"""Learn a request's address and scheme from the proxies that the operator trusts."""

import ipaddress
import logging
import re
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

logger = logging.getLogger(__name__)

NO_PROXY_TRUSTED = (
    "FULLPASS_URL is https, so a proxy stands in front of this server, but FULLPASS_PROXIES is 0. "
    "All visitors will have the proxy's address and share its rate limits, and none is redirected "
    "to HTTPS. Set FULLPASS_PROXIES to the number of proxies, usually 1."
)
WRONG_COUNT = (
    "A forwarded request did not name its sender as FULLPASS_PROXIES=%s expects, so it shares the "
    "proxy's rate limits. Set that to the number of proxies, and have each add to X-Forwarded-For."
)
# Some load balancers add the port: 203.0.113.7:4711, or [2001:db8::7]:4711.
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


class TrustProxies:
    """Corrects the request itself, so that Django, allauth and the rate limits all agree."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.has_warned = False
        if settings.SECURE_SSL_REDIRECT and not settings.PROXIES:
            logger.warning(NO_PROXY_TRUSTED)
            self.has_warned = True

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if sender := _sender(request):
            request.META["REMOTE_ADDR"] = sender
        elif _was_forwarded(request) and not self.has_warned:
            logger.warning(WRONG_COUNT, settings.PROXIES)
            self.has_warned = True
        if scheme := _scheme(request):
            request.META["wsgi.url_scheme"] = scheme
        return self.get_response(request)


def _trusted_values(request: HttpRequest, header: str) -> list[str]:
    """Each proxy appends one value to the header. Values before those came from the sender."""
    values = [value.strip() for value in request.headers.get(header, "").split(",")]
    return values[-settings.PROXIES :] if settings.PROXIES else []


def _sender(request: HttpRequest) -> str | None:
    addresses = _trusted_values(request, "X-Forwarded-For")
    if not addresses or len(addresses) < settings.PROXIES:
        return None
    match = _WITH_PORT.fullmatch(addresses[0])
    try:
        return str(ipaddress.ip_address((match[1] or match[2]) if match else addresses[0]))
    except ValueError:
        return None


def _was_forwarded(request: HttpRequest) -> bool:
    if "X-Forwarded-For" in request.headers:
        return True
    # Health checks reach the server without a proxy, so they may lack its header.
    is_probe = any(re.search(path, request.path[1:]) for path in settings.SECURE_REDIRECT_EXEMPT)
    return bool(settings.PROXIES) and not is_probe


def _scheme(request: HttpRequest) -> str | None:
    schemes = _trusted_values(request, "X-Forwarded-Proto")
    if schemes and schemes[0].lower() in ("http", "https"):
        return schemes[0].lower()
    # TLS ends at the proxy. If it names no scheme, assuming HTTP would cause a redirect loop.
    return "https" if settings.SECURE_SSL_REDIRECT else None
