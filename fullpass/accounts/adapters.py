"""How django-allauth behaves on this site."""

import logging
from collections.abc import Callable
from smtplib import SMTPRecipientsRefused
from typing import Any, cast

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.stages import EmailVerificationStage
from allauth.core import context, ratelimit
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from fullpass.accounts import invitations
from leaderboard.models import User

logger = logging.getLogger(__name__)

INVITATION_IN_SESSION = "invitation"
_NEW_USER = "fullpass.new_user"
_SIGN_UP_ROUTES = ("account_signup", "socialaccount_signup")


class VerifyAnyAddress(EmailVerificationStage):  # type: ignore[misc]
    """Skips verification for an account with no mail address, as when the operator made it."""

    def handle(self) -> Any:
        # There is no user when someone signs up with a known address, whose owner is then mailed.
        user = self.login.user
        return (None, True) if user and not user.email else super().handle()


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        invitation = request.session.get(INVITATION_IN_SESSION)
        return not settings.SIGNUP_CLOSED or (
            invitation is not None and invitations.unused().filter(id=invitation).exists()
        )

    def save_user(self, request: HttpRequest, user: User, form: Any, commit: bool = True) -> User:
        save = super().save_user
        return _create_account(request, lambda: save(request, user, form))

    def get_login_stages(self) -> list[str]:
        return [
            f"{__name__}.VerifyAnyAddress" if stage.endswith(".EmailVerificationStage") else stage
            for stage in super().get_login_stages()
        ]

    def send_mail(self, template_prefix: str, email: str, details: dict[str, Any]) -> None:
        try:
            super().send_mail(template_prefix, email, details)
        except OSError as error:
            logger.error("A mail about an account was not sent: %s", type(error).__name__)
            raise ImmediateHttpResponse(_undo_and_explain(context.request, email, error)) from error


class GitHubAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> User:
        save = super().save_user
        return _create_account(request, lambda: save(request, sociallogin, form))


@transaction.atomic
def _create_account(request: HttpRequest, save: Callable[[], User]) -> User:
    """Uses up the visitor's invitation. Of two who share one link, only the first gets in."""
    user, invitation = save(), request.session.get(INVITATION_IN_SESSION)
    if not (invitation and invitations.use(invitation, user)) and settings.SIGNUP_CLOSED:
        raise ImmediateHttpResponse(invitation_spent(request))
    request.META[_NEW_USER] = user
    return user


def invitation_spent(request: HttpRequest) -> HttpResponse:
    return render(request, "account/signup_closed.html", {"is_spent": True}, status=410)


def _undo_and_explain(request: HttpRequest, email: str, error: OSError) -> HttpResponse:
    """An account that nobody can verify would keep its name, and its invitation, for ever."""
    if new_user := request.META.pop(_NEW_USER, None):
        cast(User, new_user).delete()
    # allauth would skip the next mail as a repeat, and still say that it was sent.
    ratelimit.clear(request, action="confirm_email", key=email.lower())
    route = request.resolver_match.url_name if request.resolver_match else None
    signing_up = bool(new_user) or route in _SIGN_UP_ROUTES
    is_own_page = route in ("account_email", "account_reset_password", "account_signup")
    details = {
        "email": email,
        "address_refused": isinstance(error, SMTPRecipientsRefused),
        "signing_up": signing_up,
        "back": request.path if is_own_page else reverse("account_login"),
    }
    return render(request, "account/mail_not_sent.html", details, status=503)
