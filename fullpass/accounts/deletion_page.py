"""The page on which a person deletes their own account."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from fullpass.accounts.deletion import delete_account
from fullpass.accounts.people import is_last_maintainer
from leaderboard.models import User


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def delete_own_account(request: HttpRequest) -> HttpResponse:
    user, status = cast(User, request.user), 200
    if request.method == "POST":
        if not (mistake := _mistake(user, request.POST)):
            delete_account(user, user)
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("home")
        messages.error(request, f"That is not your {mistake}, so nothing was deleted.")
        status = 400
    context = {"is_last_maintainer": is_last_maintainer(user)}
    return render(request, "account_pages/delete.html", context, status=status)


def _mistake(user: User, form: QueryDict) -> str | None:
    """The name of the wrong field, if any. A person who signs in with GitHub has no password."""
    if form.get("username", "").strip() != user.username:
        return "username"
    if user.has_usable_password() and not user.check_password(form.get("password", "")):
        return "password"
    return None
