"""With FULLPASS_PRIVATE, every route is closed to visitors unless it is named here."""

import binascii
from base64 import b64decode

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve
from django.utils.cache import patch_cache_control

from fullpass.http.errors import error_response
from fullpass.http.middleware import View
from leaderboard.accounts.tokens import use_token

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
