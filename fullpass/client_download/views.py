"""Where the client's wheel is, and the wheel itself."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fullpass.client_download.wheel import client_wheel
from fullpass.http.errors import error_response
from leaderboard.exports.links import absolute


class ClientSerializer(serializers.Serializer[Any]):
    wheel = serializers.URLField(help_text="For pip or uvx. It changes whenever the client does.")


def wheel_address(request: HttpRequest) -> str:
    return absolute(request, reverse("client-wheel", args=[client_wheel().file_name]))


class ClientDetail(APIView):
    @extend_schema(responses=ClientSerializer)
    def get(self, request: Request) -> Response:
        """The command-line client for this site. Its command is `fullpass`."""
        return Response({"wheel": wheel_address(request)})


@require_safe
def download_wheel(request: HttpRequest, name: str) -> HttpResponse:
    wheel = client_wheel()
    if name != wheel.file_name:
        # Not a redirect: installers refuse a wheel whose version differs from its address's.
        message = f"This site's client is now at {wheel_address(request)}"
        return error_response(request, 404, "not_found", message)
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return HttpResponse(wheel.content, "application/zip", headers=headers)
