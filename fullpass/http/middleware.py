"""Rules that hold for every request."""

import binascii
from base64 import b64decode
from collections.abc import Callable

from corsheaders.middleware import CorsMiddleware
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import Resolver404, resolve
from django.utils.cache import patch_cache_control
from django.utils.deprecation import MiddlewareMixin

from fullpass.http.errors import error_response
from fullpass_formats.problems import InvalidInput
from leaderboard.accounts.tokens import use_token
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


# The metrics ask for a token of their own.
OPEN_PATHS = {"/healthz", "/livez", "/metrics"}
OPEN_ROUTES = {
    "account_login",
    "account_inactive",
    "account_signup",
    "account_email_verification_sent",
    "account_confirm_email",
    "account_reset_password",
    "account_reset_password_done",
    "account_reset_password_from_key",
    "account_reset_password_from_key_done",
    "account_logout",
    "mfa_authenticate",
    "github_login",
    "github_callback",
    "socialaccount_signup",
    "socialaccount_login_cancelled",
    "socialaccount_login_error",
    "invitation",
    "reset-by-link",
}


def members_only(get_response: View) -> View:
    """Static files are answered before this, and hold nothing of the site's own."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not settings.PRIVATE:
            return get_response(request)
        admitted = request.user.is_authenticated or _is_open(request) or _has_token(request)
        response = get_response(request) if admitted else _ask_to_sign_in(request)
        # Badges and the like invite shared caches, which would pass them on to anyone.
        patch_cache_control(response, private=True)
        return response

    return middleware


def _is_open(request: HttpRequest) -> bool:
    try:
        return request.path in OPEN_PATHS or resolve(request.path_info).url_name in OPEN_ROUTES
    except Resolver404:
        return False


def _has_token(request: HttpRequest) -> bool:
    """pip and feed readers can send a token only as the password in an address."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            token = b64decode(token).decode().partition(":")[2]
        except (binascii.Error, ValueError):
            return False
    return scheme.lower() in ("basic", "bearer") and use_token(token.strip()) is not None


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/v1/"):
        return redirect_to_login(request.get_full_path())
    message = "This site is private. Sign in, or send an API token that is still valid."
    response = error_response(request, 401, "not_authenticated", message)
    response["WWW-Authenticate"] = "Bearer"
    return response
