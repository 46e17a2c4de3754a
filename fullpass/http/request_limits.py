"""Refuse a request that is too large or one too many, before anything reads its body."""

import unicodedata
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.deprecation import MiddlewareMixin
from rest_framework.exceptions import APIException
from rest_framework.request import Request

from fullpass.accounts import signing_in
from fullpass.http.errors import error_response
from fullpass.http.middleware import refusal_response
from leaderboard.access import Viewer, is_maintainer
from leaderboard.accounts import rate_limits
from leaderboard.api.authentication import BearerAuthentication
from leaderboard.refusals import TooMany

FORM_FIELDS_BYTES = 64 * 1024
# Django keeps a body of this size in memory.
SMALL_BODY_BYTES = 1024**2

# The keys of these tables are the names of routes.
UPLOADS = {
    "submit": rate_limits.UPLOADS,
    "api-runs": rate_limits.UPLOADS,
    "api-upload-part": rate_limits.UPLOAD_PARTS,
    "import": rate_limits.IMPORTS,
    "api-imports": rate_limits.IMPORTS,
    "api-import-jobs": rate_limits.IMPORTS,
}
MAINTAINERS_UPLOADS = {"maintain-benchmarks"}
WRITES = UPLOADS | {
    "api-uploads": rate_limits.UPLOADS,
    "api-upload-finish": rate_limits.UPLOADS,
    "api-upload-batch": rate_limits.UPLOADS,
    "teams": rate_limits.ACCOUNT_CHANGES,
    "invite-to-team": rate_limits.INVITATIONS,
    "tokens": rate_limits.TOKENS,
    "account_signup": rate_limits.SIGN_UPS,
    "socialaccount_signup": rate_limits.SIGN_UPS,
    "account_reset_password": rate_limits.RESETS,
    "account_reset_password_from_key": rate_limits.RESETS,
    "reset-by-link": rate_limits.RESETS,
    "account_email": rate_limits.ACCOUNT_CHANGES,
}
# These routes check a password, so their limit applies to maintainers too.
SIGN_INS = {
    "account_login",
    "account_reauthenticate",
    "account_change_password",
    "delete-account",
    "github_login",
}
# These routes are also counted against the account that a field of the form names.
BY_FIELD = {
    "account_login": ("login", rate_limits.SIGN_INS_TO_ACCOUNT),
    "account_reset_password": ("email", rate_limits.RESETS_OF_ACCOUNT),
}
READS = {
    "download-tasks": rate_limits.DOWNLOADS,
    "example": rate_limits.DOWNLOADS,
    "api-schema": rate_limits.SCHEMAS,
    "api-tasks": rate_limits.TASK_LISTS,
    "api-run-tasks": rate_limits.TASK_LISTS,
    "rank": rate_limits.COMPARISONS,
    "api-run-rank": rate_limits.COMPARISONS,
    "timeline": rate_limits.TASK_LISTS,
    "side-by-side": rate_limits.TASK_LISTS,
}


class RequestLimits(MiddlewareMixin):
    """Must come before the CSRF check, which spools a form's files to disk to find its token."""

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        route = (request.resolver_match and request.resolver_match.url_name) or ""
        if refusal := _refuse_body(request, route):
            return refusal
        try:
            _count(request, route)
        except TooMany as too_many:
            return refusal_response(request, too_many)
        return None


def _refuse_body(request: HttpRequest, route: str) -> HttpResponse | None:
    """Django has no limit on a file's size.

    Checking the declared length is enough, because Django reads no further.
    """
    try:
        length = int(request.META.get("CONTENT_LENGTH", ""))
    except ValueError:
        return None
    if length > settings.MAX_UPLOAD_BYTES + FORM_FIELDS_BYTES:
        limit = filesizeformat(settings.MAX_UPLOAD_BYTES)
        message = f"The upload is over the limit of {limit}. Leave out node_modules and .git."
        return error_response(request, 413, "archive_too_large", message)
    if length <= SMALL_BODY_BYTES:
        return None
    if route in UPLOADS and request.method in ("POST", "PUT"):
        return None if _sender(request).is_authenticated else _ask_to_sign_in(request)
    if route in MAINTAINERS_UPLOADS and is_maintainer(request.user):
        return None
    message = f"This request may hold at most {filesizeformat(SMALL_BODY_BYTES)}."
    return error_response(request, 413, "request_too_large", message)


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    message = "Sign in, or send a valid token that may submit, and upload again."
    response = error_response(request, 401, "not_authenticated", message)
    response["WWW-Authenticate"] = BearerAuthentication.keyword
    return response


def _count(request: HttpRequest, route: str) -> None:
    reads = request.method in ("GET", "HEAD", "OPTIONS")
    if limit := (READS if reads else WRITES).get(route):
        rate_limits.charge(limit, _sender(request), request)
    if reads:
        return
    if route == "account_login":
        # A form with no password guesses none.
        if not request.POST.get("password"):
            return
        # A browser that has signed in before has a count of its own, which no stranger can spend.
        if user := signing_in.known_account(request, request.POST.get("login", "")):
            rate_limits.spend(rate_limits.SIGN_INS, f"known browser of user {user.pk}")
            return
    if route in SIGN_INS and request.user.is_authenticated:
        rate_limits.spend(rate_limits.SIGN_INS, f"user {request.user.pk}")
    elif route in SIGN_INS:
        rate_limits.charge_address(rate_limits.SIGN_INS, request)
    if route in BY_FIELD:
        field, limit = BY_FIELD[route]
        account = unicodedata.normalize("NFKC", request.POST.get(field, ""))
        rate_limits.spend(limit, account.strip().casefold())


def _sender(request: HttpRequest) -> Viewer:
    """The user that the view will see. Only the API accepts tokens."""
    if not request.path.startswith("/api/v1/"):
        return request.user
    try:
        found = BearerAuthentication().authenticate(Request(request))
    except APIException:
        return AnonymousUser()
    return found[0] if found else request.user
