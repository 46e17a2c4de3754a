"""Set a new password, by a link from a mail or from a maintainer."""

from typing import Any

from allauth.account import forms as allauth_forms
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpResponse
from django.urls import reverse, reverse_lazy
from django.utils.http import urlsafe_base64_encode

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.accounts.tokens import revoke_all_tokens, valid_tokens
from leaderboard.models import User


def needs_reset_link(user: User) -> bool:
    """Someone who can be mailed resets their own password, and no maintainer sees the link."""
    return user.is_active and not user.is_team and not (settings.MAIL_CONFIGURED and user.email)


def make_reset_link(user: User, maintainer: User, reason: str) -> str:
    """The path of a link that works once, and until its user next signs in."""
    if not needs_reset_link(user):
        message = f"{user} is a team or suspended, or can reset the password by mail."
        raise InvalidInput.because("no_reset_link", message)
    events.record(events.Tag.RESET_LINK_MADE, user, maintainer, events.checked_reason(reason))
    who = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("reset-by-link", args=[who, default_token_generator.make_token(user)])


class OffersToRevokeTokens(forms.Form):
    """Whoever knew the old password may have made a token, which a new password does not end."""

    user: User

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.user and (count := valid_tokens().filter(user=self.user).count()):
            label = f"Also revoke my API tokens ({count}), in case someone else has one"
            self.fields["revoke_tokens"] = forms.BooleanField(
                label=label, required=False, initial=True
            )

    def save(self, *args: Any, **kwargs: Any) -> Any:
        if self.cleaned_data.get("revoke_tokens"):
            revoke_all_tokens(self.user)
        return super().save(*args, **kwargs)  # type: ignore[misc]


class ResetByMailForm(OffersToRevokeTokens, allauth_forms.ResetPasswordKeyForm):  # type: ignore[misc]
    pass


class ResetByLinkForm(OffersToRevokeTokens, SetPasswordForm):  # type: ignore[type-arg]
    pass


class ResetByLink(PasswordResetConfirmView):
    form_class = ResetByLinkForm
    template_name = "account_pages/reset_by_link.html"
    success_url = reverse_lazy("account_login")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, f"The password is set. Sign in as {self.user}.")
        return super().form_valid(form)
