"""How django-allauth behaves on this site."""

from typing import Any

from allauth.account import urls as account_urls
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.stages import EmailVerificationStage
from allauth.urls import build_provider_urlpatterns
from django.conf import settings
from django.http import HttpRequest
from django.urls import include, path

_NEED_MAIL = ("account_reset_password", "account_email", "account_confirm_email")


class VerifyAnyAddress(EmailVerificationStage):  # type: ignore[misc]
    """An account that the operator made has no address to verify, and must still get in."""

    def handle(self) -> Any:
        return super().handle() if self.login.user.email else (None, True)


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return not settings.SIGNUP_CLOSED

    def get_login_stages(self) -> list[str]:
        return [
            f"{__name__}.VerifyAnyAddress" if stage.endswith(".EmailVerificationStage") else stage
            for stage in super().get_login_stages()
        ]


def account_routes() -> list[Any]:
    """Without mail, the pages that would send some are left out, and allauth hides their links."""
    routes = [
        route
        for route in account_urls.urlpatterns
        if settings.MAIL_CONFIGURED or not route.name.startswith(_NEED_MAIL)
    ]
    routes.append(path("3rdparty/", include("allauth.socialaccount.urls")))
    return routes + (build_provider_urlpatterns() if settings.SOCIALACCOUNT_PROVIDERS else [])
