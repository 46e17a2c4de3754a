"""A person's API tokens."""

from typing import cast

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from grading.evidence import printable
from leaderboard.accounts.tokens import issue_token, revoke_token
from leaderboard.models import User


@login_required
@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """A new token is in this one reply, and is never stored, not even in a message."""
    user, new_token = cast(User, request.user), None
    if request.method == "POST":
        new_token = issue_token(user, printable(request.POST.get("name", "")[:100]))
    live = user.api_tokens.filter(revoked_at=None).order_by("-id")
    return render(request, "account_pages/tokens.html", {"tokens": live, "new_token": new_token})


@login_required
@require_POST
def revoke(request: HttpRequest, id: int) -> HttpResponse:
    revoke_token(get_object_or_404(cast(User, request.user).api_tokens, id=id))
    return redirect("tokens")
