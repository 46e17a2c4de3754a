"""Rules that hold for every request."""

from collections.abc import Callable

from corsheaders.middleware import CorsMiddleware
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from fullpass.http.errors import error_response
from fullpass_formats.problems import InvalidInput
from leaderboard.refusals import TooMany

View = Callable[[HttpRequest], HttpResponse]

# Plotly sets styles inline and draws its exports through data: images.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)


def content_security_policy(get_response: View) -> View:
    # Browsers apply form-action to the redirect that follows a form, too.
    github = settings.SOCIALACCOUNT_PROVIDERS.get("github")
    sign_in = f" {github.get('GITHUB_URL', 'https://github.com')}" if github else ""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY + sign_in)
        return response

    return middleware


def answer_probes_at_any_host(get_response: View) -> View:
    """A load balancer asks each server by its own address. These replies never name the host."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path in ("/healthz", "/livez", "/metrics"):
            request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware


def refuse_nul_in_path(get_response: View) -> View:
    """Answers 404: no record's name holds a NUL, and PostgreSQL fails on a query with one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path:
            raise Http404
        return get_response(request)

    return middleware


def refusal_response(request: HttpRequest, refusal: InvalidInput) -> HttpResponse:
    message = " ".join(problem.message for problem in refusal.problems)
    if not isinstance(refusal, TooMany):
        return error_response(request, 400, refusal.problems[0].code, message)
    response = error_response(request, 429, refusal.problems[0].code, message)
    response["Retry-After"] = refusal.headers["Retry-After"]
    return response


class ShowRefusals(MiddlewareMixin):
    """Input that a page's view refuses, such as an unknown track, gets a page that says why."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return refusal_response(request, error) if isinstance(error, InvalidInput) else None


class ReadOnlyCors(CorsMiddleware):
    """Lets pages on other sites read what is public, and nothing more.

    CORS_ALLOW_METHODS would let a form's POST through, because it applies only to preflight
    requests.
    """

    def is_enabled(self, request: HttpRequest) -> bool:
        return request.method in ("GET", "HEAD", "OPTIONS") and super().is_enabled(request)
