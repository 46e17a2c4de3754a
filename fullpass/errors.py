"""Error replies: JSON under /api/, a page elsewhere."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from grading.problems import Problem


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


def server_error(request: HttpRequest) -> HttpResponse:
    message = "Something failed on our side. Try again in a moment."
    return error_response(request, 500, "server_error", message)
