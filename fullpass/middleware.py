"""Rules that hold for every request."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.deprecation import MiddlewareMixin

from fullpass.errors import error_response
from grading.problems import InvalidInput

View = Callable[[HttpRequest], HttpResponse]

# Plotly sets styles inline and draws its exports through data: images.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)
FORM_FIELDS_BYTES = 64 * 1024


def content_security_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


def refuse_oversized_requests(get_response: View) -> View:
    """Django's own settings do not cap a file, and it would spool all of it to disk first."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or "0"
        if length.isdecimal() and int(length) > settings.MAX_UPLOAD_BYTES + FORM_FIELDS_BYTES:
            limit = filesizeformat(settings.MAX_UPLOAD_BYTES)
            message = f"The upload is over the limit of {limit}. Leave out node_modules and .git."
            return error_response(request, 413, "archive_too_large", message)
        return get_response(request)

    return middleware


class ShowRefusals(MiddlewareMixin):
    """Input that a page's view refuses, such as an unknown track, gets a page that says why."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, InvalidInput):
            return None
        message = " ".join(problem.message for problem in error.problems)
        return error_response(request, 400, error.problems[0].code, message)
