"""The addresses that `client/install.html` shows."""

from django import template
from django.http import HttpRequest

from fullpass.client_download.views import wheel_address
from leaderboard.exports.links import absolute

register = template.Library()


@register.simple_tag
def client_addresses(request: HttpRequest) -> dict[str, str]:
    return {"wheel": wheel_address(request), "site": absolute(request, "/").rstrip("/")}
