"""The maintainers' pages about people, and the page that an invitation leads to."""

from typing import cast
from uuid import uuid4

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fullpass.accounts import invitations, passwords, people
from fullpass.accounts.adapters import INVITATION_IN_SESSION, invitation_spent
from grading.evidence import printable
from leaderboard import access
from leaderboard.accounts.tokens import valid_tokens
from leaderboard.exports.links import absolute
from leaderboard.formatting import counted
from leaderboard.models import Invitation, User, Visibility
from leaderboard.views.guards import (
    Confirmation,
    ask,
    form_id_in,
    get_or_post,
    maintainers_only,
    reason_in,
    refusals_as_messages,
)
from submissions.launches.budgets import allowance_used
from submissions.progress import summaries_of

PEOPLE_PER_PAGE = 50
RUNS_SHOWN = 10
_CHANGES = {
    "promote": people.promote,
    "demote": people.demote,
    "restore": people.restore,
    "remove-second-factor": people.remove_second_factor,
}


@never_cache
@require_safe
def accept_invitation(request: HttpRequest, key: str) -> HttpResponse:
    """Only signing up uses the invitation, so a chat program that previews the link does not."""
    if (invitation := invitations.find(key)) is None:
        return invitation_spent(request)
    request.session[INVITATION_IN_SESSION] = invitation.id
    return redirect("account_signup")


@maintainers_only
@get_or_post
def people_page(request: HttpRequest) -> HttpResponse:
    """A POST makes an invitation, whose link is in this one reply."""
    link = None
    if request.method == "POST":
        with refusals_as_messages(request):
            note = printable(request.POST.get("note", "")[:100])
            key = invitations.invite(cast(User, request.user), note, form_id_in(request))
            link = absolute(request, reverse("invitation", args=[key]))
    wanted = printable(request.GET.get("q", "")[:200]).strip()
    found = people.everyone().filter(Q(username__icontains=wanted) | Q(email__icontains=wanted))
    listed = found.annotate(Count("runs")).order_by("-is_maintainer", "username")
    context = {
        "page": Paginator(listed, PEOPLE_PER_PAGE).get_page(request.GET.get("page")),
        "wanted": wanted,
        "link": link,
        "form_id": uuid4(),
        "days": invitations.VALID_FOR.days,
        "invitations": invitations.unused().select_related("invited_by").order_by("-id"),
    }
    return render(request, "maintain/people/list.html", context)


@maintainers_only
@require_POST
def revoke_invitation(request: HttpRequest, id: int) -> HttpResponse:
    invitations.revoke(get_object_or_404(Invitation, id=id), cast(User, request.user))
    messages.success(request, "That link no longer works.")
    return redirect("people")


@maintainers_only
@require_safe
def person_page(request: HttpRequest, id: int) -> HttpResponse:
    return _person_page(request, get_object_or_404(people.everyone(), id=id))


def _person_page(request: HttpRequest, person: User, reset_link: str = "") -> HttpResponse:
    runs = access.visible_runs(request.user).filter(owner=person).order_by("-created_at")
    context = {
        "person": person,
        "is_last_maintainer": people.is_last_maintainer(person),
        "needs_reset_link": passwords.needs_reset_link(person),
        "reset_link": reset_link,
        "run_count": runs.count(),
        "runs": summaries_of(runs[:RUNS_SHOWN]),
        "token_count": valid_tokens().filter(Q(user=person) | Q(team=person)).count(),
        "has_second_factor": people.has_second_factor(person),
        "allowance_used": allowance_used(person),
        "events": person.account_events.select_related("actor").order_by("-id"),
    }
    return render(request, "maintain/people/person.html", context)


@maintainers_only
@get_or_post
def change(request: HttpRequest, id: int, action: str) -> HttpResponse:
    person, actor = get_object_or_404(people.everyone(), id=id), cast(User, request.user)
    if action not in (*_CHANGES, "suspend", "reset"):
        raise Http404
    if request.method != "POST":
        return ask(request, _confirmation(person, action))
    with refusals_as_messages(request):
        reason = reason_in(request)
        if action == "reset":
            path = passwords.make_reset_link(person, actor, reason)
            return _person_page(request, person, absolute(request, path))
        if action == "suspend":
            people.suspend(person, actor, reason, withdraw_public_runs="withdraw" in request.POST)
        else:
            _CHANGES[action](person, actor, reason)
        if person == actor and not person.is_maintainer:
            messages.success(request, "You are no longer a maintainer.")
            return redirect("my-runs")
    return redirect("person", person.id)


def _confirmation(person: User, action: str) -> Confirmation:
    public = person.runs.filter(visibility=Visibility.PUBLISHED).count()
    question, button, effects = {
        "promote": (
            f"Make {person} a maintainer?",
            "Make a maintainer",
            [
                "They see every private run and every hidden criterion.",
                "They can publish, correct and regrade, and change any account, yours too.",
                "Their runs need no review, and they have no quota.",
            ],
        ),
        "demote": (
            f"End the maintainer role of {person}?",
            "End the role",
            ["They keep their account and runs.", "Their unused invitations stop working."],
        ),
        "suspend": (
            f"Suspend {person}?",
            "Suspend",
            [
                "They are signed out everywhere, and their and their teams' tokens are revoked.",
                "Their unfinished runs are cancelled, and their requests to publish are dropped.",
                "Nobody can sign up with their name, e-mail address or GitHub account.",
                "Restoring the account lets them sign in again, and undoes nothing else.",
            ],
        ),
        "restore": (
            f"Restore {person}?",
            "Restore",
            ["They can sign in and submit again. They have to make new API tokens."],
        ),
        "remove-second-factor": (
            f"Remove the second factor of {person}?",
            "Remove it",
            ["Their password alone will sign them in. Make sure that it is they who ask."],
        ),
        "reset": (
            f"Make a password link for {person}?",
            "Make the link",
            [
                "Whoever opens it can take over the account, so make sure that it reaches them.",
                "It works once, for three days. Their present password works until then.",
            ],
        ),
    }[action]
    withdraw = {"withdraw": f"Also withdraw their {counted(public, 'public run')}"}
    return Confirmation(
        question,
        effects,
        button,
        reverse("person", args=[person.id]),
        reason_label="Reason, for the log",
        reason_required=True,
        checkboxes=withdraw if action == "suspend" and public else {},
    )
