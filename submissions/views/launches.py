"""The form for a launch, its estimate, and the page that follows it."""

from collections.abc import Sequence
from math import ceil
from typing import Any, TypeVar, cast
from uuid import UUID, uuid4

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe
from rest_framework import serializers

from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.turns import MOST_FOLLOW_UPS
from leaderboard import access
from leaderboard.api.errors import problems_in
from leaderboard.benchmarks.upkeep import open_for_grading
from leaderboard.formatting import counted, dollars
from leaderboard.models import RunStatus, User
from leaderboard.views.guards import (
    Confirmation,
    ask,
    get_or_post,
    maintainers_only,
    refusals_as_messages,
)
from submissions import publication
from submissions.launches import budgets, launching, planning
from submissions.launches.configuration import Configuration, read_configuration
from submissions.launches.progress import LaunchProgress, progress_of, progress_of_each
from submissions.launches.serializers import (
    AllowanceSerializer,
    NewLaunchSerializer,
    PlanSerializer,
    ResumeSerializer,
)

LAUNCHES_PER_PAGE = 20
Form = TypeVar("Form", bound=serializers.Serializer[Any])


def _checked(kind: type[Form], fields: QueryDict) -> Form:
    if not (form := kind(data=fields)).is_valid():
        raise InvalidInput(problems_in(form.errors))
    return form


@never_cache
@login_required
@require_safe
def launch_list(request: HttpRequest) -> HttpResponse:
    launches = launching.visible_launches(request.user)
    page = Paginator(launches, LAUNCHES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "launches": progress_of_each(page),
        "may_launch": budgets.may_launch(request.user),
        "allowance_left": budgets.allowance_left(cast(User, request.user)),
    }
    return render(request, "launches/list.html", context)


@never_cache
@login_required
@get_or_post
def new_launch(request: HttpRequest) -> HttpResponse:
    """The form leads to the estimate, which is a GET, and only the estimate's form starts it."""
    person = cast(User, request.user)
    launching.check_may_launch(person)
    fields = request.POST if request.method == "POST" else request.GET
    if not (request.method == "POST" or "estimate" in fields):
        return _form_page(request, fields)
    try:
        plan = _checked(PlanSerializer, fields).plan(person)
    except InvalidInput as refusal:
        return _form_page(request, fields, refusal.problems)
    if request.method != "POST":
        return _estimate_page(request, fields, plan)
    try:
        return redirect(_checked(NewLaunchSerializer, fields).start(person))
    except InvalidInput as refusal:
        return _estimate_page(request, fields, plan, refusal.problems)


def _form_page(
    request: HttpRequest, fields: QueryDict, problems: Sequence[Problem] = ()
) -> HttpResponse:
    try:
        offer = read_configuration()
    except InvalidInput as refusal:
        offer, problems = Configuration(), refusal.problems
    # The list at the top has them all, so a field repeats only its first.
    errors = {problem.path: [problem.message] for problem in reversed(problems)}
    context = {
        "offer": offer,
        "benchmarks": list(open_for_grading()),
        "teams": access.owners_for(request.user).filter(is_team=True),
        "values": fields.dict(),
        "models": fields.getlist("models"),
        "harnesses": fields.getlist("harnesses"),
        "problems": [Problem(problem.code, problem.message) for problem in problems],
        "errors": errors,
        "most": {"repeats": planning.MOST_REPEATS, "follow_ups": MOST_FOLLOW_UPS},
    }
    return render(request, "launches/form.html", context, status=400 if problems else 200)


def _estimate_page(
    request: HttpRequest, fields: QueryDict, plan: planning.Plan, problems: Sequence[Problem] = ()
) -> HttpResponse:
    asked = QueryDict(mutable=True)
    for name in map(str, PlanSerializer().fields):
        asked.setlist(name, fields.getlist(name))
    context = {
        "plan": plan,
        "estimate": planning.estimate(plan),
        "asked": asked,
        "values": fields.dict(),
        "key": uuid4(),
        "allowance_left": budgets.allowance_left(plan.person),
        "problems": [problem.message for problem in problems],
    }
    return render(request, "launches/estimate.html", context, status=400 if problems else 200)


@never_cache
@login_required
@require_safe
def launch_page(request: HttpRequest, id: UUID) -> HttpResponse:
    """With `?fragment`, only the part that changes while it runs."""
    launch = get_object_or_404(launching.visible_launches(request.user), id=id)
    progress = progress_of(launch)
    context: dict[str, Any] = {"launch": launch, "progress": progress}
    if "fragment" in request.GET:
        return render(request, "launches/progress.html", context)
    runs = [each.summary.run for each in progress.runs]
    unasked = [
        run
        for run in runs
        if run.status != RunStatus.CANCELLED and not publication.is_wanted_public(run)
    ]
    context |= {
        "limits": runs[0].conditions["limits"],
        "may_publish": bool(unasked) and access.acts_for(request.user, launch.owner),
        "may_raise": launching.may_raise_budget(launch, cast(User, request.user)),
        "needed": _budget_to_finish(progress),
    }
    return render(request, "launches/launch.html", context)


def _budget_to_finish(progress: LaunchProgress) -> int | None:
    """In whole dollars, if the tasks that are left cost as much as those that are done."""
    if not progress.done:
        return None
    needed = ceil(progress.spent * progress.tasks / progress.done)
    return needed if needed > progress.launch.budget else None


@never_cache
@login_required
@get_or_post
def launch_action(request: HttpRequest, id: UUID, action: str) -> HttpResponse:
    launch = get_object_or_404(launching.visible_launches(request.user), id=id)
    person = cast(User, request.user)
    if action not in ("cancel", "resume", "publish"):
        raise Http404
    if request.method == "POST":
        with refusals_as_messages(request):
            if action == "resume":
                budget = _checked(ResumeSerializer, request.POST).validated_data.get("budget")
                launching.resume(launch, person, budget)
            else:
                (launching.cancel if action == "cancel" else launching.publish)(launch, person)
    elif action == "cancel" and not (progress := progress_of(launch)).is_finished:
        return ask(request, _of_cancelling(progress))
    return redirect(launch)


def _of_cancelling(progress: LaunchProgress) -> Confirmation:
    unfinished = sum(not each.summary.run.is_finished for each in progress.runs)
    effects = [
        f"{counted(unfinished, 'unfinished run')} will stop for good, and never get a score.",
        f"What has been spent stays spent: {dollars(progress.spent)} so far.",
        "Every attempt counts, so a row of the same model and harness says that they were made.",
    ]
    back = progress.launch.get_absolute_url()
    return Confirmation("Cancel this launch?", effects, "Cancel the launch", back)


@maintainers_only
@require_POST
def set_allowance(request: HttpRequest, id: int) -> HttpResponse:
    person = get_object_or_404(User, id=id, is_active=True, is_team=False)
    with refusals_as_messages(request):
        amount = _checked(AllowanceSerializer, request.POST).validated_data["amount"]
        budgets.set_allowance(person, amount, cast(User, request.user))
        messages.success(request, f"{person} may spend {dollars(amount)} on launches, in all.")
    return redirect("person", person.id)
