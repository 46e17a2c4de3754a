"""Let an account's owner in while others guess at it: known browsers, and the second factor."""

from datetime import timedelta

from allauth.mfa.adapter import get_adapter
from allauth.mfa.base import forms
from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from leaderboard.accounts import rate_limits
from leaderboard.models import User

_COOKIE = "known_browser"


def remember_browser(response: HttpResponse, user: User) -> None:
    """This is OWASP's device cookie. It signs nobody in, and a new password ends it."""
    response.set_cookie(
        _COOKIE,
        _proof(user),
        max_age=timedelta(days=365),
        path=reverse("account_login"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def known_account(request: HttpRequest, login: str) -> User | None:
    """The account of this name or address, if this browser has signed in to it before."""
    proof, login = request.COOKIES.get(_COOKIE), login.strip()
    if not (proof and login and login.isprintable()):
        return None
    by_address = Q(email__iexact=login) | Q(emailaddress__email=login.lower())
    named = list(User.objects.filter(Q(username__iexact=login) | by_address).distinct())
    # Whoever takes another's address as a username must not get more guesses at their password.
    return named[0] if len(named) == 1 and constant_time_compare(proof, _proof(named[0])) else None


def _proof(user: User) -> str:
    return salted_hmac(_COOKIE, f"{user.pk} {user.password}", algorithm="sha256").hexdigest()


class CountsCodes:
    """allauth keeps guesses and used codes in a cache, which may be down or one process's own."""

    user: User

    def clean_code(self) -> str:
        rate_limits.spend(rate_limits.CODES, f"user {self.user.pk}")
        code: str = super().clean_code()  # type: ignore[misc]
        digits, lapses = "".join(filter(str.isalnum, code)), timezone.now() + timedelta(minutes=2)
        if rate_limits.take("uses of a code", f"{self.user.pk} {digits}", 1, lapses):
            raise get_adapter().validation_error("incorrect_code")
        return code


class CodeForm(CountsCodes, forms.AuthenticateForm):  # type: ignore[misc]
    pass


class CodeAgainForm(CountsCodes, forms.ReauthenticateForm):  # type: ignore[misc]
    pass
