"""Let pages on other sites read what is public, and nothing more."""

from corsheaders.middleware import CorsMiddleware
from django.http import HttpRequest


class ReadOnlyCors(CorsMiddleware):
    """CORS_ALLOW_METHODS governs only preflights, and a form's POST needs none."""

    def is_enabled(self, request: HttpRequest) -> bool:
        return request.method in ("GET", "HEAD", "OPTIONS") and super().is_enabled(request)
