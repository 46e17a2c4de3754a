"""The API tokens of a person and of their teams."""

from typing import cast
from uuid import uuid4

from django.contrib.auth.decorators import login_required
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from grading.evidence import printable
from leaderboard import access
from leaderboard.accounts.tokens import DEFAULT_DAYS, issue_token, revoke_token, scopes_for
from leaderboard.models import ApiToken, User
from leaderboard.views.guards import (
    Confirmation,
    ask,
    form_id_in,
    get_or_post,
    refusals_as_messages,
)

_LIFETIMES = {str(days): days for days in (7, 30, DEFAULT_DAYS, 365)}


def _tokens_of(user: User) -> QuerySet[ApiToken]:
    shared = Q(user=user, team=None) | Q(team__in=access.teams_of(user))
    return ApiToken.objects.filter(shared).select_related("user", "team")


@login_required
@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """A new token is in this one reply, and is never stored, not even in a message."""
    user, new_token = cast(User, request.user), None
    if request.method == "POST":
        with refusals_as_messages(request):
            name = printable(request.POST.get("name", "")[:100])
            days = _LIFETIMES.get(request.POST.get("days", str(DEFAULT_DAYS)), 0)
            scope = request.POST.get("scope", "")
            owner = access.owner_named(user, request.POST.get("team", ""))
            team = owner if owner.is_team else None
            new_token = issue_token(user, name, form_id_in(request), scope, days, team)
    context = {
        "tokens": _tokens_of(user).filter(revoked_at=None).order_by("-id"),
        "teams": access.teams_of(user),
        "new_token": new_token,
        "form_id": uuid4(),
        "scopes": scopes_for(user),
        "lifetimes": _LIFETIMES.values(),
        "default_days": DEFAULT_DAYS,
        "now": timezone.now(),
    }
    return render(request, "account_pages/tokens.html", context)


@login_required
@never_cache
@get_or_post
def revoke(request: HttpRequest, id: int) -> HttpResponse:
    token = get_object_or_404(_tokens_of(cast(User, request.user)), id=id)
    if request.method != "POST":
        effects = ["Scripts that use it stop working at once.", "This cannot be undone."]
        question = f"Revoke the token “{token.name or token}”?"
        return ask(request, Confirmation(question, effects, "Revoke", reverse("tokens")))
    revoke_token(token)
    return redirect("tokens")
