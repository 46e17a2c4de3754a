"""Delete an account. A nameless row stays, for the event log and for figures that were quoted."""

import secrets

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.locks import lock_benchmarks, lock_people, lock_runs
from leaderboard.models import ApiToken, Dispute, Review, Run, TaskResult, User
from leaderboard.publishing import withdraw
from submissions.models import Job, Regrade
from submissions.uploads import intake, parts


@transaction.atomic
def delete_account(user: User, actor: User | None) -> None:
    # With the maintainers, or the last two could each leave the site to the other.
    lock_people(User.objects.filter(Q(id=user.id) | Q(is_maintainer=True)))
    user.refresh_from_db()
    if is_last_maintainer(user):
        message = (
            f"{user.username} is the last maintainer. Make another first, with "
            "`fullpass token USER --maintainer`."
        )
        raise InvalidInput.because("last_maintainer", message)
    runs = lock_runs(user.runs.all())
    lock_benchmarks(user.runs.values_list("version__benchmark", flat=True))
    for run in runs:
        if not run.is_finished:
            intake.cancel(run, actor)
        withdraw(run, actor)
        _drop_contents(run)
    user.events.filter(run__owner=user).update(reason="")
    user.reviews.filter(answer="").delete()
    _sign_out_everywhere(user)
    _anonymise(user)
    events.record(events.Tag.ACCOUNT_DELETED, None, actor, user.username)


def is_last_maintainer(user: User) -> bool:
    """An account that nobody can use, such as the owner of the examples, is no successor."""
    usable = (
        ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX)
        | Q(id__in=ApiToken.objects.filter(revoked_at=None).values("user"))
        | Q(id__in=SocialAccount.objects.values("user"))
    )
    others = User.objects.filter(usable, is_maintainer=True, is_active=True).exclude(id=user.id)
    return user.is_maintainer and not others.exists()


def _drop_contents(run: Run) -> None:
    """All that may quote the run's files. The clean-up then deletes the blobs."""
    parts.forget(run)
    run.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED)
    run.jobs.update(checkpoint="", fault_detail="")
    for regrade in Regrade.objects.filter(state=Regrade.State.OPEN, drafts__run=run):
        regrade.drafts.remove(*run.assessments.all())
    run.solutions.update(tree="", patch="", log="")
    TaskResult.objects.filter(assessment__run=run).update(evidence="", message="")
    run.assessments.update(evidence_dropped_at=timezone.now())
    Review.objects.filter(result__assessment__run=run, answer="").delete()
    run.disputes.filter(state=Dispute.State.OPEN).delete()
    run.disputes.update(reason="", answer="")
    run.events.filter(tag=events.Tag.RUN_REJECTED).update(reason="")
    run.errors, run.warnings = [], []
    run.save(update_fields=["errors", "warnings"])


def _sign_out_everywhere(user: User) -> None:
    user.api_tokens.all().delete()
    EmailAddress.objects.filter(user=user).delete()
    SocialAccount.objects.filter(user=user).delete()
    theirs = [
        session.pk
        for session in Session.objects.iterator()
        if session.get_decoded().get(SESSION_KEY) == str(user.id)
    ]
    Session.objects.filter(pk__in=theirs).delete()


def _anonymise(user: User) -> None:
    user.username = f"deleted-{secrets.token_hex(6)}"
    user.email = user.first_name = user.last_name = ""
    user.is_active = user.is_maintainer = user.is_staff = user.is_superuser = False
    user.suspended_at = None
    user.last_login, user.date_joined = None, timezone.now()
    user.set_unusable_password()
    user.save()
