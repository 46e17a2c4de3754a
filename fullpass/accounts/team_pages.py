"""The pages on which people make, join and manage teams."""

from typing import cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fullpass.accounts import teams
from fullpass.accounts.deletion import delete_account
from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.accounts.tokens import valid_tokens
from leaderboard.benchmarks.upkeep import open_for_grading
from leaderboard.formatting import counted
from leaderboard.models import User
from leaderboard.views.guards import (
    Confirmation,
    ask,
    get_or_post,
    maintainers_only,
    refusals_as_messages,
)
from submissions.quotas import own_quota


@login_required
@never_cache
@get_or_post
def my_teams(request: HttpRequest) -> HttpResponse:
    """A POST makes a team."""
    user, name = cast(User, request.user), request.POST.get("name", "").strip()
    if request.method == "POST":
        with refusals_as_messages(request):
            return redirect("team", teams.create(name, user).username)
    context = {
        "name": name,
        "memberships": access.memberships()
        .filter(person=user, team__is_active=True)
        .select_related("team")
        .order_by("team__username"),
        "invitations": teams.invitations().filter(person=user),
    }
    status = 400 if request.method == "POST" else 200
    return render(request, "account_pages/teams.html", context, status=status)


@login_required
@require_POST
def answer(request: HttpRequest, name: str) -> HttpResponse:
    user = cast(User, request.user)
    team = get_object_or_404(teams.invitations(), person=user, team__in=teams.named(name)).team
    with refusals_as_messages(request):
        teams.answer(team, user, accept="accept" in request.POST)
    return redirect("team", team.username) if access.acts_for(user, team) else redirect("teams")


def _own_team(request: HttpRequest, name: str) -> User:
    return get_object_or_404(teams.named(name), id__in=access.teams_of(request.user))


@login_required
@never_cache
@require_safe
def team_page(request: HttpRequest, name: str) -> HttpResponse:
    is_maintainer = access.is_maintainer(request.user)
    team = get_object_or_404(teams.named(name)) if is_maintainer else _own_team(request, name)
    owners = list(teams.owners(team))
    context = {
        "team": team,
        "members": teams.members(team),
        "invitations": teams.invitations().filter(team=team),
        "only_owner": owners[0] if len(owners) == 1 else None,
        "is_member": access.acts_for(request.user, team),
        "is_owner": teams.owns(request.user, team),
        "quotas": [(each, own_quota(team, each)) for each in open_for_grading()],
        "run_count": team.runs.count(),
        "token_count": valid_tokens().filter(team=team).count(),
        "site_quota": settings.DAILY_RUNS,
        "most_runs": teams.MOST_DAILY_RUNS,
    }
    return render(request, "account_pages/team.html", context)


@login_required
@require_POST
def invite(request: HttpRequest, name: str) -> HttpResponse:
    team, owner = _own_team(request, name), cast(User, request.user)
    teams.check_owns(owner, team)
    with refusals_as_messages(request):
        person = teams.person_named(request.POST.get("username", "").strip())
        teams.invite(team, person, owner)
        messages.success(request, f"{person} is invited, and can accept on their Teams page.")
    return redirect("team", team.username)


@login_required
@never_cache
@get_or_post
def change_member(request: HttpRequest, name: str, id: int, action: str) -> HttpResponse:
    team, actor = _own_team(request, name), cast(User, request.user)
    person = get_object_or_404(team.members, id=id, left_at=None).person
    if action not in ("remove", "promote", "demote"):
        raise Http404
    if action != "remove" or person != actor:
        teams.check_owns(actor, team)
    if request.method != "POST":
        return ask(request, _confirmation(team, person, actor, action))
    with refusals_as_messages(request):
        if action == "remove":
            teams.remove(team, person, actor, keep_tokens="keep" in request.POST)
        else:
            teams.set_owner(team, person, actor, is_owner=action == "promote")
    return redirect("team", team.username) if access.acts_for(actor, team) else redirect("teams")


def _confirmation(team: User, person: User, actor: User, action: str) -> Confirmation:
    back = reverse("team", args=[team.username])
    if action == "promote":
        effects = ["An owner can invite and remove anyone, you too, and delete the team."]
        return Confirmation(f"Make {person} an owner of {team}?", effects, "Make an owner", back)
    if action == "demote":
        effects = [f"{person} stays a member, and no longer manages the team."]
        return Confirmation(f"End the owner role of {person}?", effects, "End the role", back)
    who = "you" if person == actor else person
    effects = [
        f"The runs that {who} sent stay the team's.",
        f"Its private runs and logs are then closed to {who}.",
    ]
    tokens = valid_tokens().filter(team=team).select_related("user").order_by("id")
    if own := tokens.filter(user=person).count():
        effects.append(f"This revokes the {counted(own, 'API token')} that {who} made for it.")
    others, checkboxes = tokens.exclude(user=person), {}
    if others:
        names = ", ".join(f"“{each.name or each.prefix}” by {each.user}" for each in others)
        theirs = f"the {counted(len(others), 'API token')} that others made"
        unless = "This" if person == actor else "Unless you tick the box, this"
        effects.append(
            f"{unless} revokes {theirs}, since {who} may have a copy: {names}. Scripts such as CI "
            "then need a new one."
        )
        checkboxes["keep"] = f"Keep {theirs}. I am sure that {person} has no copy."
    if person == actor:
        return Confirmation(f"Leave {team}?", effects, "Leave", back)
    question = f"Remove {person} from {team}?"
    return Confirmation(question, effects, "Remove", back, checkboxes=checkboxes)


@login_required
@never_cache
@get_or_post
def delete_team(request: HttpRequest, name: str) -> HttpResponse:
    team, owner = _own_team(request, name), cast(User, request.user)
    teams.check_owns(owner, team)
    if request.method == "POST":
        with refusals_as_messages(request):
            if request.POST.get("reason", "").strip() != team.username:
                message = "That is not the team's name, so nothing was deleted."
                raise InvalidInput.because("not_confirmed", message)
            delete_account(team, owner)
            messages.success(request, "The team is deleted.")
            return redirect("teams")
    effects = [
        "Its published runs leave the boards, and its tokens stop working.",
        f"The apps, logs and evidence of its {counted(team.runs.count(), 'run')} are deleted.",
        "This cannot be undone. To keep them, make another member an owner, and leave.",
    ]
    back = reverse("team", args=[team.username])
    label = f"Type {team} to confirm"
    return ask(request, Confirmation(f"Delete {team}?", effects, "Delete", back, label, True))


@maintainers_only
@require_POST
def set_quota(request: HttpRequest, name: str) -> HttpResponse:
    team = get_object_or_404(teams.named(name))
    with refusals_as_messages(request):
        teams.set_quota(team, request.POST.get("daily_runs", "").strip(), cast(User, request.user))
        messages.success(request, "The quota is set.")
    return redirect("team", team.username)
