"""Make a team, and change who is in it. An actor of None is the operator."""

import re

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import access, events
from leaderboard.accounts import run_mail
from leaderboard.accounts.tokens import valid_tokens
from leaderboard.events import Tag
from leaderboard.locks import lock_person
from leaderboard.models import Membership, User
from leaderboard.results.entries import recount_for

# ASCII only, so that no team can pass for a person by a letter that looks the same.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,38}")
MOST_OWNED = 10
MOST_DAILY_RUNS = 100_000


def named(name: str) -> QuerySet[User]:
    is_possible = NAME.fullmatch(name)
    found = User.objects.filter(is_team=True, username__iexact=name if is_possible else "")
    return found.exclude(is_active=False, suspended_at=None)


def members(team: User) -> QuerySet[Membership]:
    """The longest-standing first."""
    return access.memberships().filter(team=team).select_related("person").order_by("joined_at")


def invitations() -> QuerySet[Membership]:
    pending = Membership.objects.filter(joined_at=None, team__is_active=True)
    return pending.select_related("team", "person").order_by("id")


def owns(viewer: access.Viewer, team: User) -> bool:
    return access.acts_for(viewer, team) and owners(team).filter(person=viewer.pk).exists()


def owners(team: User) -> QuerySet[Membership]:
    return members(team).filter(is_owner=True, person__is_active=True)


def check_owns(actor: User, team: User) -> None:
    if not owns(actor, team):
        raise PermissionDenied("Only an owner of the team can do this.")


def _record(tag: Tag, team: User, person: User, actor: User | None) -> None:
    """The person is the subject, so that no name is left in the log once their account is gone."""
    events.record(tag, person, actor, f"Team {team}")


@transaction.atomic
def create(name: str, founder: User | None) -> User:
    if not NAME.fullmatch(name):
        message = "A team's name has up to 39 letters, digits, dots, dashes and underscores."
        raise InvalidInput.because("invalid_name", message, "name")
    lock_person(founder)
    owned = access.memberships().filter(person=founder, is_owner=True, team__is_active=True)
    if owned.count() >= MOST_OWNED:
        message = f"You own {MOST_OWNED} teams, which is the limit."
        raise InvalidInput.because("too_many_teams", message)
    taken = InvalidInput.because("name_taken", f"The name {name} is taken.", "name")
    folded = name.lower()
    is_reserved = folded in settings.ACCOUNT_USERNAME_BLACKLIST or folded.startswith("deleted-")
    if is_reserved or User.objects.filter(username__iexact=name).exists():
        raise taken
    try:
        team = User.objects.create(username=name, is_team=True, password=make_password(None))
    except IntegrityError:
        raise taken from None
    events.record(Tag.TEAM_CREATED, team, founder)
    if founder:
        _join(team, founder, founder)
    return team


def person_named(username: str) -> User:
    people = User.objects.filter(is_team=False, is_active=True)
    if username.isprintable() and (person := people.filter(username__iexact=username).first()):
        return person
    message = f"Nobody here has the username {username!r}. They need an account first."
    raise InvalidInput.because("unknown_user", message, "username")


@transaction.atomic
def invite(team: User, person: User, owner: User) -> None:
    """Joining shows in the team's count of unpublished runs, so it takes the person's consent."""
    lock_person(person, team)
    check_owns(owner, team)
    membership, is_new = team.members.get_or_create(person=person, left_at=None)
    if not is_new:
        state = "a member" if membership.joined_at else "invited"
        raise InvalidInput.because("already_invited", f"{person} is {state} already.")
    _record(Tag.TEAM_INVITED, team, person, owner)
    link = run_mail.site_for(person) + reverse("teams")
    text = f"{owner} invites you to the team {team}. Accept or decline at\n\n{link}\n"
    run_mail.send_to(person, f"Join the team {team}?", text)


@transaction.atomic
def answer(team: User, person: User, *, accept: bool) -> None:
    lock_person(person, team)
    if (invitation := invitations().filter(team=team, person=person).first()) is None:
        raise InvalidInput.because("not_invited", "This invitation is no longer open.")
    if accept:
        _join(team, person, person)
    else:
        invitation.delete()


@transaction.atomic
def add(team: User, person: User) -> None:
    """For the operator, who needs nobody's consent. Adding a member again changes nothing."""
    lock_person(person, team)
    _join(team, person, None)


def _join(team: User, person: User, actor: User | None) -> None:
    """Whoever joins a team that has no owner becomes its owner."""
    membership, _ = team.members.get_or_create(person=person, left_at=None)
    if membership.joined_at is None:
        membership.joined_at = timezone.now()
        _record(Tag.TEAM_JOINED, team, person, actor)
    membership.is_owner |= not owners(team).exists()
    membership.save()
    recount_for(team)


@transaction.atomic
def set_owner(team: User, person: User, actor: User, *, is_owner: bool) -> None:
    lock_person(team)
    check_owns(actor, team)
    if (membership := members(team).filter(person=person).first()) is None:
        raise InvalidInput.because("not_a_member", f"{person} is not a member.")
    if not is_owner:
        _check_another_owner(team, person)
    if membership.is_owner != is_owner:
        membership.is_owner = is_owner
        membership.save()
        _record(Tag.TEAM_OWNER_ADDED if is_owner else Tag.TEAM_OWNER_REMOVED, team, person, actor)


def _check_another_owner(team: User, person: User) -> None:
    if not owners(team).exclude(person=person).exists():
        message = f"{person} is the only owner of {team}. Make another member an owner first."
        raise InvalidInput.because("last_owner", message)


@transaction.atomic
def remove(team: User, person: User, actor: User, *, keep_tokens: bool = False) -> None:
    """Also how a member leaves, and how an invitation is taken back. Their runs stay the team's.

    With `keep_tokens`, an owner vouches that they have none of those that others made.
    """
    lock_person(team)
    if actor != person:
        check_owns(actor, team)
    if team.members.filter(person=person, joined_at=None).delete()[0]:
        return
    if (membership := members(team).filter(person=person).first()) is None:
        raise InvalidInput.because("not_a_member", f"{person} is not a member.")
    if membership.is_owner:
        _check_another_owner(team, person)
    _end(membership, actor)
    if actor == person or not keep_tokens:
        revoke_shared_tokens(team, person)


def revoke_shared_tokens(team: User, person: User) -> None:
    """For someone who loses access. They may hold a token that another made, as the one for CI."""
    shared = valid_tokens().filter(team=team).exclude(user=person)
    for maker in User.objects.filter(id__in=shared.values("user")):
        text = (
            f"A member no longer has access to the team {team}, so its API tokens are revoked. "
            f"Make a new one at\n\n{run_mail.site_for(maker)}{reverse('tokens')}\n"
        )
        run_mail.send_to(maker, f"The tokens of {team} are revoked", text)
    shared.update(revoked_at=timezone.now())


def _end(membership: Membership, actor: User | None) -> None:
    team, person = membership.team, membership.person
    membership.left_at = timezone.now()
    membership.save()
    team.team_tokens.filter(user=person, revoked_at=None).update(revoked_at=membership.left_at)
    _record(Tag.TEAM_LEFT, team, person, actor)


def leave_all(person: User, actor: User | None) -> None:
    """For an account that is being deleted. A team that it alone owns goes to its oldest member."""
    person.memberships.filter(joined_at=None).delete()
    for membership in access.memberships().filter(person=person):
        _end(membership, actor)
        revoke_shared_tokens(team := membership.team, person)
        heir = members(team).filter(person__is_active=True).first()
        if heir and not owners(team).exists():
            heir.is_owner = True
            heir.save()
            _record(Tag.TEAM_OWNER_ADDED, team, heir.person, None)


@transaction.atomic
def set_quota(team: User, daily_runs: str, actor: User | None) -> None:
    """Takes the number as it was typed. Nothing gives the team the site's quota again."""
    is_number = re.fullmatch(r"[0-9]{1,6}", daily_runs) and int(daily_runs) <= MOST_DAILY_RUNS
    if daily_runs and not is_number:
        message = f"A quota is a whole number of runs, from 0 to {MOST_DAILY_RUNS:,}."
        raise InvalidInput.because("bad_quota", message)
    team.daily_runs = int(daily_runs) if daily_runs else None
    team.save(update_fields=["daily_runs"])
    reason = f"{team.daily_runs} runs a day" if daily_runs else "The site's own"
    events.record(Tag.TEAM_QUOTA_SET, team, actor, reason)
