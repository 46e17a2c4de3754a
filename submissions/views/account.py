"""My runs, and my teams'."""

from typing import cast

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard import access
from leaderboard.benchmarks.upkeep import open_for_grading
from leaderboard.models import User
from submissions import actions
from submissions.progress import summaries_of
from submissions.quotas import quota_of

RUNS_PER_PAGE = 25


@login_required
@never_cache
@require_safe
def my_runs(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    team = request.GET.get("team", "")
    owner, runs = access.owner_named(user, team), access.own_runs(user).order_by("-created_at")
    if team:
        runs = runs.filter(owner=owner)
    page = Paginator(runs, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    gradable = open_for_grading()
    context = {
        "page": page,
        "runs": [(each, actions.offered(each.run, user)) for each in summaries_of(page)],
        "quotas": [(each, quota) for each in gradable if (quota := quota_of(user, each, owner))],
        "team": owner if team else None,
        "teams": access.teams_of(user),
        "invitations": user.memberships.filter(joined_at=None, team__is_active=True),
    }
    return render(request, "account_pages/runs.html", context)
