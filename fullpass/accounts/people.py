"""Promote, demote, suspend and restore people. The site always keeps a maintainer."""

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from fullpass.accounts import invitations, teams
from fullpass_formats.problems import InvalidInput, Problem
from leaderboard import access, events
from leaderboard.accounts.tokens import revoke_all_tokens, valid_tokens
from leaderboard.events import Tag
from leaderboard.locks import lock_benchmarks, lock_people, lock_runs
from leaderboard.models import ApiToken, Run, User, Visibility
from leaderboard.publishing import withdraw_all
from submissions.models import LaunchedRun
from submissions.uploads import intake


def everyone() -> QuerySet[User]:
    """All but those who deleted their account."""
    return User.objects.exclude(is_active=False, suspended_at=None)


def named(username: str) -> User:
    if user := User.objects.filter(username=username).first():
        return user
    raise InvalidInput.because("unknown_user", f"No user is named {username!r}.")


def is_last_maintainer(user: User) -> bool:
    """An account that nobody can sign in to, such as the owner of the examples, does not count."""
    usable = (
        ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX)
        | Q(id__in=valid_tokens().filter(scope=ApiToken.Scope.MAINTAIN).values("user"))
        | Q(id__in=SocialAccount.objects.values("user"))
    )
    others = User.objects.filter(usable, is_maintainer=True, is_active=True).exclude(id=user.id)
    return user.is_maintainer and not others.exists()


def check_not_last_maintainer(user: User) -> None:
    if is_last_maintainer(user):
        message = (
            f"{user.username} is the last maintainer. Make another first, on the People page or "
            "with `fullpass token USER --maintainer`."
        )
        raise InvalidInput.because("last_maintainer", message)


def lock_with_maintainers(user: User) -> None:
    """Lock their teams and all maintainers too, so that the last two cannot both leave.

    Reloads the user.
    """
    theirs = Q(id__in=user.memberships.values("team"))
    lock_people(User.objects.filter(Q(id=user.id) | theirs | Q(is_maintainer=True)))
    user.refresh_from_db()


def _begin(user: User, actor: User | None, reason: str) -> str:
    lock_with_maintainers(user)
    if actor and not User.objects.filter(id=actor.id, is_maintainer=True).exists():
        raise InvalidInput.because("not_a_maintainer", "You are no longer a maintainer.")
    if user.is_deleted:
        raise InvalidInput.because("deleted", "This account has been deleted.")
    return events.checked_reason(reason)


@transaction.atomic
def promote(user: User, actor: User | None, reason: str) -> None:
    reason = _begin(user, actor, reason)
    if user.is_team:
        raise InvalidInput.because("is_team", f"{user} is a team. Only a person can maintain.")
    if user.suspended_at:
        raise InvalidInput.because("suspended", f"{user} is suspended. Restore the account first.")
    if not user.is_maintainer:
        user.is_maintainer = True
        user.save(update_fields=["is_maintainer"])
        events.record(Tag.ACCOUNT_PROMOTED, user, actor, reason)


@transaction.atomic
def demote(user: User, actor: User, reason: str) -> None:
    reason = _begin(user, actor, reason)
    check_not_last_maintainer(user)
    if user.is_maintainer:
        _end_duties(user)
        events.record(Tag.ACCOUNT_DEMOTED, user, actor, reason)


@transaction.atomic
def suspend(user: User, actor: User, reason: str, *, withdraw_public_runs: bool = False) -> None:
    """The account keeps its name and addresses, so nobody can sign up with them again."""
    reason = _begin(user, actor, reason)
    check_not_last_maintainer(user)
    if user == actor:
        raise InvalidInput.because("own_account", "You cannot suspend your own account.")
    if user.suspended_at:
        raise InvalidInput.because("suspended", f"{user} is suspended already.")
    # A launch that they started for a team would go on spending their allowance.
    launched = LaunchedRun.objects.filter(launch__started_by=user).values("run")
    theirs = Run.objects.filter(Q(owner=user) | Q(id__in=launched))
    runs = lock_runs(theirs)
    lock_benchmarks(theirs.values_list("version__benchmark", flat=True))
    why = Problem("owner_suspended", "This run was cancelled when its sender was suspended.")
    own = [run for run in runs if run.is_finished and run.owner_id == user.id]
    for run in runs:
        if not run.is_finished:
            intake.cancel(run, actor, [why])
    in_review = [run for run in own if run.visibility == Visibility.IN_REVIEW]
    withdraw_all(own if withdraw_public_runs else in_review, actor)
    _end_duties(user)
    user.is_active, user.suspended_at = False, timezone.now()
    user.save(update_fields=["is_active", "suspended_at"])
    revoke_all_tokens(user)
    for team in access.teams_of(user):
        teams.revoke_shared_tokens(team, user)
    end_sessions(user)
    events.record(Tag.ACCOUNT_SUSPENDED, user, actor, reason)


@transaction.atomic
def restore(user: User, actor: User, reason: str) -> None:
    """They can sign in again. Their sessions, tokens and cancelled runs stay ended."""
    reason = _begin(user, actor, reason)
    if user.suspended_at:
        user.is_active, user.suspended_at = True, None
        user.save(update_fields=["is_active", "suspended_at"])
        events.record(Tag.ACCOUNT_RESTORED, user, actor, reason)


def has_second_factor(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user).exists())


@transaction.atomic
def remove_second_factor(user: User, actor: User | None, reason: str) -> None:
    """For someone who has lost both their authenticator and their recovery codes."""
    reason = _begin(user, actor, reason)
    if user == actor:
        raise InvalidInput.because("own_account", "Change your own on your account's pages.")
    if not Authenticator.objects.filter(user=user).delete()[0]:
        raise InvalidInput.because("no_second_factor", f"{user} has no second factor.")
    events.record(Tag.SECOND_FACTOR_REMOVED, user, actor, reason)


def _end_duties(user: User) -> None:
    user.is_maintainer = False
    user.save(update_fields=["is_maintainer"])
    user.reviews.filter(answer="").delete()
    invitations.revoke_all_by(user)


def end_sessions(user: User) -> None:
    theirs = [
        session.pk
        for session in Session.objects.iterator()
        if session.get_decoded().get(SESSION_KEY) == str(user.id)
    ]
    Session.objects.filter(pk__in=theirs).delete()
