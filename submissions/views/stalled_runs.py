"""The maintainers' buttons on a run that stays stalled."""

from typing import cast
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from leaderboard.models import Run, User
from leaderboard.views.guards import maintainers_only
from leaderboard.views.maintain.confirmations import (
    ask,
    get_or_post,
    reason_in,
    refusals_as_messages,
)
from submissions.regrading import stalled_runs
from submissions.views import consequences


@maintainers_only
@get_or_post
def refund_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    if request.method != "POST":
        return ask(request, consequences.of_refunding(run))
    with refusals_as_messages(request):
        stalled_runs.cancel_and_refund(run, cast(User, request.user))
    return redirect(run)


@maintainers_only
@require_POST
def zero_stalled_tasks(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    with refusals_as_messages(request):
        stalled_runs.zero_stalled_tasks(run, cast(User, request.user), reason_in(request))
    return redirect(run)
