"""Error replies: JSON under /api/, a page elsewhere."""

import errno
import sys
from http import HTTPStatus

from botocore import exceptions as s3
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from fullpass_formats.problems import Problem

RETRY_SECONDS = 15


def error_response(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"errors": [Problem(code, message).as_json()]}, status=status)
    # Rendered without the request: the session and the database may be what failed.
    context = {"title": HTTPStatus(status).phrase, "message": message}
    return HttpResponse(render_to_string("error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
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


def _outage(error: BaseException | None) -> str | None:
    """What is away, if that is why the request failed."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "This site's disk is full."
        if isinstance(error, OperationalError | InterfaceError):
            return "This site's database is not available."
        if isinstance(error, s3.ConnectionError | s3.HTTPClientError) or (
            isinstance(error, s3.ClientError)
            and error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
        ):
            return "This site's file storage is not available."
        error = error.__cause__ or error.__context__
    return None


def server_error(request: HttpRequest) -> HttpResponse:
    # Django calls this while it handles the exception, be that a view's or a middleware's.
    if outage := _outage(sys.exception()):
        message = f"{outage} Nothing that it has accepted is lost. Try again in a moment."
        response = error_response(request, 503, "unavailable", message)
        response["Retry-After"] = RETRY_SECONDS
        return response
    message = "Something failed on our side. Try again in a moment."
    return error_response(request, 500, "server_error", message)
