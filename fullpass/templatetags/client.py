"""The addresses that `client/install.html` shows."""

from django import template
from django.conf import settings
from django.http import HttpRequest

from fullpass.client_download.views import wheel_address
from leaderboard.exports.links import absolute

register = template.Library()


@register.simple_tag
def client_addresses(request: HttpRequest) -> dict[str, str]:
    wheel = wheel_address(request)
    if settings.PRIVATE:
        # pip sends a token only as the password in an address. The shell fills it in.
        wheel = '"{}"'.format(wheel.replace("://", "://token:$FULLPASS_TOKEN@", 1))
    return {"wheel": wheel, "site": absolute(request, "/").rstrip("/")}
