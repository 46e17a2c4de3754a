"""The maintainers' buttons for runs that a new benchmark version has left behind."""

from typing import cast
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from fullpass_formats.problems import InvalidInput
from leaderboard.models import BenchmarkVersion, Run, User
from leaderboard.views.guards import maintainers_only
from submissions.regrading import carry_over, stalled_runs


@maintainers_only
@require_POST
def carry_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    try:
        return redirect(carry_over.carry_over(run, cast(User, request.user)))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        return redirect(run)


@maintainers_only
@require_POST
def carry_board(request: HttpRequest, version: int) -> HttpResponse:
    chosen = get_object_or_404(BenchmarkVersion, id=version)
    try:
        carried, refusals = carry_over.carry_over_published(chosen, cast(User, request.user))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    else:
        messages.info(request, f"Carried over {carried} run{pluralize(carried)}.")
        for reason in refusals:
            messages.error(request, reason)
    return redirect("desk")


@maintainers_only
@require_POST
def refund_run(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=id)
    try:
        stalled_runs.cancel_and_refund(run, cast(User, request.user))
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
    return redirect(run)
