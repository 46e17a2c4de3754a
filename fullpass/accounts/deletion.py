"""Delete an account. A nameless row stays, for the event log and for figures that were quoted."""

import secrets
from collections.abc import Sequence
from typing import cast

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from fullpass.accounts import invitations, people, teams
from leaderboard import access, events
from leaderboard.locks import lock_benchmarks, lock_runs
from leaderboard.models import (
    Assessment,
    Correction,
    Dispute,
    Event,
    Invitation,
    LaterResult,
    LaterSolution,
    Review,
    Run,
    Solution,
    TaskResult,
    User,
)
from leaderboard.publishing import withdraw_all
from submissions.imports.uploads import forget as forget_imports
from submissions.models import Job, Regrade
from submissions.uploads import intake, parts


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
    context = {
        "is_last_maintainer": people.is_last_maintainer(user),
        "teams": access.teams_of(user),
    }
    return render(request, "account_pages/delete.html", context, status=status)


def _mistake(user: User, form: QueryDict) -> str | None:
    """The name of the wrong field, if any. A person who signs in with GitHub has no password."""
    if form.get("username", "").strip() != user.username:
        return "username"
    if user.has_usable_password() and not user.check_password(form.get("password", "")):
        return "password"
    return None


@transaction.atomic
def delete_account(user: User, actor: User | None) -> None:
    people.lock_with_maintainers(user)
    people.check_not_last_maintainer(user)
    runs = lock_runs(user.runs.all())
    lock_benchmarks(user.runs.values_list("version__benchmark", flat=True))
    for run in runs:
        if not run.is_finished:
            intake.cancel(run, actor)
    withdraw_all(runs, actor)
    _drop_contents(runs)
    user.events.filter(run__owner=user).update(reason="")
    user.account_events.update(reason="")
    Invitation.objects.filter(used_by=user).update(note="")
    invitations.revoke_all_by(user)
    user.reviews.filter(answer="").delete()
    teams.leave_all(user, actor)
    forget_imports(user.import_jobs.all())
    _sign_out_everywhere(user)
    _anonymise(user)
    events.record(events.Tag.ACCOUNT_DELETED, None, actor, user.username)


def _drop_contents(runs: Sequence[Run]) -> None:
    """Clear every field that may quote the runs' files. The clean-up then deletes the blobs."""
    parts.forget(*runs)
    jobs = Job.objects.filter(run__in=runs)
    jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED)
    jobs.exclude(checkpoint="", fault_detail="").update(checkpoint="", fault_detail="")
    assessments = Assessment.objects.filter(run__in=runs)
    drafts = Regrade.drafts.through.objects.filter(assessment__in=assessments)
    drafts.filter(regrade__state=Regrade.State.OPEN).delete()
    for solutions in (Solution.objects, LaterSolution.objects):
        solutions.filter(run__in=runs).update(tree="", patch="", layer="", log="")
    for results in (TaskResult.objects, LaterResult.objects):
        results.filter(assessment__in=assessments).update(evidence="", message="", dropped=[])
    assessments.update(evidence_dropped_at=timezone.now())
    Review.objects.filter(result__assessment__in=assessments, answer="").delete()
    disputes = Dispute.objects.filter(run__in=runs)
    disputes.filter(state=Dispute.State.OPEN).delete()
    disputes.update(reason="", answer="")
    Correction.objects.filter(run__in=runs).update(reason="")
    Event.objects.filter(run__in=runs, tag=events.Tag.RUN_REJECTED).update(reason="")
    Run.objects.filter(id__in=[run.id for run in runs]).update(errors=[], warnings=[])


def _sign_out_everywhere(user: User) -> None:
    user.api_tokens.all().delete()
    user.team_tokens.all().delete()
    EmailAddress.objects.filter(user=user).delete()
    SocialAccount.objects.filter(user=user).delete()
    Authenticator.objects.filter(user=user).delete()
    user.unsent_mails.all().delete()
    people.end_sessions(user)


def _anonymise(user: User) -> None:
    user.username = f"deleted-{secrets.token_hex(6)}"
    user.email = user.first_name = user.last_name = user.site_url = ""
    user.is_active = user.is_maintainer = user.is_staff = user.is_superuser = False
    user.suspended_at = None
    user.last_login, user.date_joined = None, timezone.now()
    user.set_unusable_password()
    user.save()
