"""Start a launch, and what people can then do to it."""

from collections.abc import Iterable
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet

from fullpass_formats.problems import InvalidInput, Problem
from grading.faults import NEVER_PROVOKED, PlatformFault
from leaderboard import access, events, publishing
from leaderboard.connections import insert_rows
from leaderboard.formatting import dollars
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import Assessment, Provenance, Run, RunStatus, User
from leaderboard.names import aliases
from leaderboard.results.conditions import Conditions
from submissions import publication
from submissions.jobs import settling
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.launches import budgets
from submissions.launches.planning import Pair, Plan
from submissions.models import Job, Launch
from submissions.states import move
from submissions.uploads import intake

OUT_OF_BUDGET = Problem(
    "out_of_budget",
    "The launch's budget does not cover the most that the next call to a model could cost. Raise "
    "the budget to go on. Finished turns are kept, and no task is scored for this.",
)


class ProviderUnavailable(PlatformFault):
    code = "provider_unavailable"
    is_outage = True


class LaunchMisconfigured(PlatformFault):
    code = "launch_misconfigured"
    transient = False


# No agent's work can be blamed for these, even by a maintainer.
NEVER_SCORED = (OUT_OF_BUDGET.code, ProviderUnavailable.code, LaunchMisconfigured.code)
# An agent's own work may be the cause, so another try could be another chance at the task.
_AWAITS_RETRY = Q(lost_workers__gte=Job.MOST_LOST_WORKERS) | (
    Q(stalled=True, costly_faults__gte=Job.MOST_COSTLY_FAULTS)
    & ~Q(fault_code__in=[*NEVER_SCORED, *NEVER_PROVOKED])
)


def check_may_launch(viewer: access.Viewer) -> None:
    if isinstance(viewer, User) and viewer.confined_to:
        raise PermissionDenied("A team's token cannot spend its maker's allowance. Use your own.")
    if not budgets.may_launch(viewer):
        raise PermissionDenied("A launch spends this site's money. Ask a maintainer for a budget.")


def may_raise_budget(launch: Launch, actor: User) -> bool:
    """It comes out of the allowance of the person who started it."""
    return actor.is_maintainer or access.acts_for(actor, launch.started_by)


def launch_of(run: Run) -> Launch | None:
    """None for an upload, and for a copy that was carried over to another version."""
    return Launch.objects.filter(runs__run=run).first() if run.run_by_site else None


def visible_launches(viewer: access.Viewer) -> QuerySet[Launch]:
    launches = Launch.objects.select_related("version__benchmark", "owner", "started_by")
    if not access.is_maintainer(viewer):
        launches = launches.filter(owner__in=access.owners_for(viewer))
    return launches.order_by("-created_at")


def runs_of(launch: Launch) -> QuerySet[Run]:
    return Run.objects.filter(launched__launch=launch)


@transaction.atomic
def start(plan: Plan, budget: float, *, publish: bool = False, key: UUID | None = None) -> Launch:
    """The same key again gives the same launch. Its runs have no upload, so they use no quota."""
    lock_person(plan.person, plan.owner)
    if key and (earlier := Launch.objects.filter(started_by=plan.person, key=key).first()):
        if earlier.owner != plan.owner:
            message = "You have used this key for a launch with another owner. Give a new one."
            raise InvalidInput.because("key_reused", message, "key")
        return earlier
    budgets.check_allowance(plan.person, budget)
    publication.lock_launched(plan.owner, plan.version.benchmark_id)
    launch = plan.version.launches.create(
        owner=plan.owner,
        started_by=plan.person,
        repeats=plan.repeats,
        follow_ups=plan.follow_ups,
        budget=budget,
        **({"key": key} if key else {}),
    )
    assessments = [
        (pair, _add_run(launch, plan, pair, repeat, publish))
        for repeat in range(1, plan.repeats + 1)
        for pair in plan.pairs
    ]
    # Task by task, so that all runs meet a provider under like conditions, and none is far ahead.
    jobs = [
        (assessment.run_id.hex, assessment.id.hex, task_id, pair.queue(needs_engine))
        for task_id, needs_engine in plan.version.tasks.values_list("id", "needs_engine")
        for pair, assessment in assessments
    ]
    insert_rows(Job(), ("run", "assessment", "task", "queue"), jobs)
    _dispatch(launch, (queue for *_, queue in jobs))
    reason = f"Launch {launch.id}, with a budget of {dollars(budget)}"
    events.record(events.Tag.LAUNCH_STARTED, plan.version.benchmark, plan.person, reason)
    return launch


def _add_run(launch: Launch, plan: Plan, pair: Pair, repeat: int, publish: bool) -> Assessment:
    """Returns the assessment that its jobs fill."""
    model, harness_version = aliases.resolve(pair.tags)
    run = plan.version.runs.create(
        owner=plan.owner,
        sent_by=plan.person if plan.owner.is_team else None,
        model=model,
        harness_version=harness_version,
        settings=pair.settings,
        follow_ups=plan.follow_ups,
        feedback=plan.feedback,
        status=RunStatus.VALIDATING,
        run_by_site=True,
        conditions=Conditions(
            limits=plan.limits,
            providers=[pair.model.provider.name],
            served_models=[],
            graded_in_place=0,
            finished_in_place=0,
        ),
    )
    launch.runs.create(run=run, model=pair.model.name, harness=pair.harness.key, repeat=repeat)
    run.assessment = assessment = run.assessments.create(provenance=Provenance.GRADED)
    run.save(update_fields=["assessment"])
    move(run, RunStatus.GRADING, actor=plan.person)
    if publish or any(map(publication.is_wanted_public, publication.repeats_of(run))):
        publication.publish(run, plan.person)
    return assessment


def _dispatch(launch: Launch, queues: Iterable[str]) -> None:
    for queue in sorted(set(queues)):
        dispatch_on_commit(launch.owner_id, queue)


def _settle_runs_of(jobs: QuerySet[Job]) -> None:
    for run in Run.objects.filter(id__in=jobs.values("run")):
        settling.settle(run)


@transaction.atomic
def pause(launch: Launch) -> None:
    """Hold back its waiting tasks, unless the budget has been raised meanwhile."""
    budgets.lock_launch(launch)
    if launch.is_out_of_budget:
        waiting = Job.objects.filter(run__in=lock_runs(runs_of(launch)), state=Job.State.WAITING)
        waiting = waiting.filter(assessment__is_draft=False)
        waiting.exclude(_AWAITS_RETRY).update(
            stalled=True,
            due_at=None,
            sent_at=None,
            fault_code=OUT_OF_BUDGET.code,
            fault_message=OUT_OF_BUDGET.message,
        )
        _settle_runs_of(waiting)


@transaction.atomic
def resume(launch: Launch, actor: User, budget: float | None = None) -> None:
    """Try its paused tasks now. `budget` is the new total, so asking twice adds it once."""
    lock_person(launch.started_by)
    budgets.lock_launch(launch)
    runs = [run for run in lock_runs(runs_of(launch)) if not run.is_finished]
    if not runs:
        raise InvalidInput.because("wrong_state", "This launch has ended. Start another.")
    unfinished = Job.objects.filter(run__in=runs, state__in=Job.UNFINISHED)
    if not (resumable := unfinished.exclude(_AWAITS_RETRY)).exists() and budget is None:
        message = "The tasks that are left wait for a maintainer's Retry, on their runs' pages."
        raise InvalidInput.because("awaits_retry", message)
    if budget is not None and budget != launch.budget:
        _raise_budget(launch, actor, budget)
    elif launch.is_out_of_budget:
        message = f"The budget of {dollars(launch.budget)} is spent. Give a larger one."
        raise InvalidInput.because(OUT_OF_BUDGET.code, message, "budget")
    settling.resume(resumable)
    _settle_runs_of(unfinished)
    _dispatch(launch, unfinished.values_list("queue", flat=True).distinct())


def _raise_budget(launch: Launch, actor: User, budget: float) -> None:
    if budget < launch.budget:
        message = f"Give the new total, which cannot be less than {dollars(launch.budget)}."
        raise InvalidInput.because("budget_lowered", message, "budget")
    if not may_raise_budget(launch, actor):
        raise PermissionDenied(f"Only {launch.started_by} or a maintainer can raise this budget.")
    budgets.check_allowance(actor, budget - launch.budget)
    launch.budget, launch.is_out_of_budget = budget, False
    launch.save(update_fields=["budget", "is_out_of_budget"])
    reason = f"Launch {launch.id}, to {dollars(budget)}"
    events.record(events.Tag.LAUNCH_BUDGET_RAISED, launch.version.benchmark, actor, reason)


@transaction.atomic
def cancel(launch: Launch, actor: User) -> None:
    """All of its unfinished runs, so that nobody stops only those that are going badly."""
    for run in lock_runs(runs_of(launch)):
        if not run.is_finished:
            intake.cancel(run, actor)


@transaction.atomic
def publish(launch: Launch, actor: User) -> None:
    """Each of its runs, now or once graded, and the earlier runs of their rows."""
    if not access.acts_for(actor, launch.owner):
        raise PermissionDenied("Only its owner can ask for a launch to be published.")
    publication.lock_launched(launch.owner, launch.version.benchmark_id)
    if not (runs := lock_runs(runs_of(launch).exclude(status=RunStatus.CANCELLED))):
        raise InvalidInput.because("not_graded", "All of this launch's runs were cancelled.")
    publishing.publish_all([*runs, *publication.repeats_of(*runs)], actor)
