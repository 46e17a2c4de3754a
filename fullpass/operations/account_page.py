"""The page on which a person deletes their own account."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from fullpass.operations.account_deletion import delete_account, is_last_maintainer
from leaderboard.models import User


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def delete_own_account(request: HttpRequest) -> HttpResponse:
    user, status = cast(User, request.user), 200
    if request.method == "POST":
        if request.POST.get("username", "").strip() == user.username:
            delete_account(user, user)
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("home")
        messages.error(request, "That is not your username, so nothing was deleted.")
        status = 400
    context = {"is_last_maintainer": is_last_maintainer(user)}
    return render(request, "account_pages/delete.html", context, status=status)
