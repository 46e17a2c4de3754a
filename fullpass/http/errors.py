"""Error replies: JSON under /api/, a page elsewhere."""

import sys
from http import HTTPStatus

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from fullpass_formats.problems import Problem
from leaderboard.outages import outage_behind

RETRY_SECONDS = 15


class BodyStalled(BadRequest):
    """The request's body stopped arriving."""


def error_response(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"errors": [Problem(code, message).as_json()]}, status=status)
    # Rendered without the request: the session and the database may be what failed.
    context = {"title": HTTPStatus(status).phrase, "message": message}
    return HttpResponse(render_to_string("error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, BodyStalled):
        message = "The request stopped arriving. Check your connection, and send it again."
        response = error_response(request, 408, "request_timeout", message)
        response["Connection"] = "close"
        return response
    message = (
        "The request could not be read, or it names a host that is not in FULLPASS_URL or "
        "FULLPASS_HOSTS."
    )
    return error_response(request, 400, "bad_request", message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 403, "forbidden", str(exception) or "You may not do that.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "Nothing is here. If this is a private run of yours, sign in to see it."
    return error_response(request, 404, "not_found", message)


def unavailable(request: HttpRequest, reason: str) -> HttpResponse:
    message = f"{reason} Nothing that it has accepted is lost. Try again in a moment."
    response = error_response(request, 503, "unavailable", message)
    response["Retry-After"] = RETRY_SECONDS
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    # Django calls this while it handles the exception, be that a view's or a middleware's.
    if outage := outage_behind(sys.exception()):
        return unavailable(request, outage.value)
    message = "Something failed on our side. Try again in a moment."
    return error_response(request, 500, "server_error", message)
