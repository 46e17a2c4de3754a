"""How django-allauth behaves on this site."""

import logging
from collections.abc import Callable
from datetime import timedelta
from smtplib import SMTPRecipientsRefused
from typing import Any, cast

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.stages import EmailVerificationStage
from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from fullpass.accounts import invitations, signing_in
from leaderboard.accounts import rate_limits
from leaderboard.models import Invitation, User
from leaderboard.refusals import TooMany

logger = logging.getLogger(__name__)

INVITATION_IN_SESSION = "invitation"
# The account whose password this browser knows, while its address waits to be verified.
_UNVERIFIED_IN_SESSION = "unverified_account"
# As long as allauth's link for verifying an address works.
_NAME_HELD_FOR = timedelta(days=3)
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
        invitation: Any = request.session.get(INVITATION_IN_SESSION)
        unverified: Any = request.session.get(_UNVERIFIED_IN_SESSION)
        return (
            not settings.SIGNUP_CLOSED
            or invitations.unused().filter(id=invitation).exists()
            or _never_verified().filter(id=unverified).exists()
        )

    def clean_username(self, username: str, shallow: bool = False) -> str:
        if not shallow:
            _release_name(context.request, username)
        return str(super().clean_username(username, shallow))

    def respond_email_verification_sent(self, request: HttpRequest, user: User | None) -> Any:
        request.session[_UNVERIFIED_IN_SESSION] = user and user.pk
        return super().respond_email_verification_sent(request, user)

    def is_reauthentication_required(self, **details: Any) -> bool:
        """Someone who signs in with GitHub alone has no password to give again."""
        user = context.request.user
        can = user.is_anonymous or self.get_reauthentication_methods(user)
        return bool(can and super().is_reauthentication_required(**details))

    def pre_login(self, request: HttpRequest, user: User, **details: Any) -> Any:
        """Nobody signs in as a team, even if the operator has given it a password."""
        if user.is_team:
            return self.respond_user_inactive(request, user)
        return super().pre_login(request, user, **details)

    def post_login(self, request: HttpRequest, user: User, **details: Any) -> HttpResponse:
        response: HttpResponse = super().post_login(request, user, **details)
        signing_in.remember_browser(response, user)
        site_url = request.build_absolute_uri("/").removesuffix("/")
        User.objects.filter(id=user.id).update(site_url=site_url)
        return response

    def save_user(self, request: HttpRequest, user: User, form: Any, commit: bool = True) -> User:
        save = super().save_user
        return _create_account(request, lambda: save(request, user, form))

    def get_login_stages(self) -> list[str]:
        return [
            f"{__name__}.VerifyAnyAddress" if stage.endswith(".EmailVerificationStage") else stage
            for stage in super().get_login_stages()
        ]

    def send_mail(self, template_prefix: str, email: str, details: dict[str, Any]) -> None:
        """Either the mail goes, or the page says that it did not."""
        request = context.request
        try:
            rate_limits.spend(rate_limits.MAILS, email.lower())
            super().send_mail(template_prefix, email, details)
        except (OSError, TooMany) as error:
            logger.error("A mail about an account was not sent: %s", type(error).__name__)
            raise ImmediateHttpResponse(_undo_and_explain(request, email, error)) from error
        request.session["mailed_to"] = email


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


def _never_verified() -> QuerySet[User]:
    """Accounts that signed up with an address, and have nothing else to their name."""
    unused = User.objects.filter(last_login=None, is_active=True, is_maintainer=False)
    bare = unused.filter(runs=None, api_tokens=None, account_events=None, socialaccount=None)
    return bare.filter(emailaddress__verified=False).exclude(emailaddress__verified=True)


def _release_name(request: HttpRequest, username: str) -> None:
    """Whoever mistyped their address signs up again. Anyone else waits until its link is dead."""
    if (user := _never_verified().filter(username__iexact=username).first()) is None:
        return
    is_this_browsers = request.session.get(_UNVERIFIED_IN_SESSION) == user.pk
    if is_this_browsers or user.check_password(request.POST.get("password1", "")):
        if invitation := Invitation.objects.filter(used_by=user).first():
            request.session[INVITATION_IN_SESSION] = invitation.id
        user.delete()
    elif user.date_joined < timezone.now() - _NAME_HELD_FOR:
        user.delete()


def invitation_spent(request: HttpRequest) -> HttpResponse:
    return render(request, "account/signup_closed.html", {"is_spent": True}, status=410)


def _undo_and_explain(request: HttpRequest, email: str, error: Exception) -> HttpResponse:
    """An account that nobody can verify would keep its name, and its invitation, for ever."""
    if new_user := request.META.pop(_NEW_USER, None):
        cast(User, new_user).delete()
    route = request.resolver_match.url_name if request.resolver_match else None
    signing_up = bool(new_user) or route in _SIGN_UP_ROUTES
    is_own_page = route in ("account_email", "account_reset_password", "account_signup")
    details = {
        "email": email,
        "address_refused": isinstance(error, SMTPRecipientsRefused),
        "too_many": error if isinstance(error, TooMany) else None,
        "signing_up": signing_up,
        "back": request.path if is_own_page else reverse("account_login"),
    }
    return render(
        request, "account/mail_not_sent.html", details, status=429 if details["too_many"] else 503
    )
