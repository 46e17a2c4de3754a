"""One shape for every API error: {"errors": [{code, message, path}]}."""

from collections.abc import Iterator
from typing import Any

from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers
from rest_framework.response import Response

from fullpass_formats.problems import InvalidInput, Problem
from leaderboard.refusals import TooMany

_ERROR_REPLIES = {
    "4XX": "The request was refused.",
    "503": "The database or storage is away. Try again after Retry-After.",
}


class ProblemSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()
    path = serializers.CharField(allow_null=True)


class ErrorsSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    # Imported late: REST framework's views load this module while they are being defined.
    from rest_framework.views import exception_handler

    if isinstance(exception, InvalidInput):
        body = {"errors": [problem.as_json() for problem in exception.problems]}
        if isinstance(exception, TooMany):
            return Response(body, status=429, headers=exception.headers)
        return Response(body, status=400)
    response = exception_handler(exception, context)
    if response is not None:
        response.data = {"errors": [problem.as_json() for problem in problems_in(response.data)]}
    return response


def problems_in(detail: Any, path: str | None = None) -> Iterator[Problem]:
    """Flatten REST framework's nested errors."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            # The errors of a list's items come under their numbers.
            is_field = isinstance(key, str) and key not in ("detail", "non_field_errors")
            yield from problems_in(inner, key if is_field else path)
    elif isinstance(detail, list):
        for inner in detail:
            yield from problems_in(inner, path)
    else:
        # It may quote the request, and JSON can carry a lone surrogate, which UTF-8 cannot.
        message = str(detail).encode(errors="backslashreplace").decode()
        yield Problem(getattr(detail, "code", None) or "invalid", message, path)


class SchemaWithErrors(AutoSchema):
    """Declares the error shape on every operation."""

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            errors = self.resolve_serializer(ErrorsSerializer(), "response")
            for status, description in _ERROR_REPLIES.items():
                operation["responses"][status] = {
                    "description": description,
                    "content": {"application/json": {"schema": errors.ref}},
                }
        return operation
