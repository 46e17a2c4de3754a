"""Let pages on other sites read what is public, and nothing more."""

from corsheaders.middleware import CorsMiddleware
from django.http import HttpRequest


class ReadOnlyCors(CorsMiddleware):
    """Adds CORS headers to reads only.

    CORS_ALLOW_METHODS would let a form's POST through, because it applies only to preflight
    requests.
    """

    def is_enabled(self, request: HttpRequest) -> bool:
        return request.method in ("GET", "HEAD", "OPTIONS") and super().is_enabled(request)
