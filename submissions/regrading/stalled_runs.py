"""A maintainer's last resorts for a run that stays stalled."""

from django.db import transaction
from django.db.models import QuerySet

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput, Problem
from grading import faults
from leaderboard import events
from leaderboard.locks import lock
from leaderboard.models import Run, RunStatus, User
from submissions.jobs.settling import settle
from submissions.jobs.task_grading import score_zero
from submissions.launches import launching
from submissions.models import Job
from submissions.regrading.carry_over import may_carry
from submissions.uploads import intake


def _doubtful_stalls(run: Run) -> QuerySet[Job]:
    """The stalled jobs whose fault the app itself may have caused."""
    stalled = run.jobs.filter(
        stalled=True, state=Job.State.WAITING, assessment__grader__isnull=False
    )
    return stalled.exclude(fault_code__in=[*faults.NEVER_PROVOKED, *launching.NEVER_SCORED])


def zeroing_obstacle(run: Run) -> Problem | None:
    """Why this run's stalled tasks may not be scored zero."""
    if not _doubtful_stalls(run).exists():
        return Problem("nothing_to_zero", "No task is stalled on a fault that an app can cause.")
    if may_carry(run):
        message = "A later version of the benchmark may have fixed the cause. Carry the run over."
        return Problem("carry_over_first", message)
    return None


@transaction.atomic
def zero_stalled_tasks(run: Run, actor: User, reason: str) -> None:
    """For when a maintainer finds that the app, and not the site, causes the stall."""
    if not reason:
        raise InvalidInput.because("required", "Say how the app itself causes the stall.")
    lock(run)
    if problem := zeroing_obstacle(run):
        raise InvalidInput([problem])
    message = "A maintainer found that the app itself keeps this task from being graded."
    for job in _doubtful_stalls(run):
        unclaimed = Job.objects.filter(id=job.id, state=Job.State.WAITING)
        if job.task and job.assessment and unclaimed.update(state=Job.State.DONE, checkpoint=""):
            if _has_turn_left(run, job):
                score_zero(job.assessment, job.task, Outcome.APP_TIMEOUT, message, job)
            finding = f"Task {job.task.key}, stalled with {job.fault_code}: {reason}"
            events.record(events.Tag.TASK_ZEROED, run, actor, finding)
    settle(run)


def _has_turn_left(run: Run, job: Job) -> bool:
    """First it stores an agent's earlier turns, so that only the one that stalled scores zero."""
    if not (job.runs_agent and job.checkpoint):
        return True
    # No other page should wait for the gateway to be imported.
    from submissions.launches.solving import store_ended_turns

    grades = store_ended_turns(run, job)
    return len(grades) <= run.follow_ups and not any(each.tally.full_pass for each in grades)


@transaction.atomic
def cancel_and_refund(run: Run, actor: User) -> None:
    """For a stalled run that can be neither resumed nor carried over."""
    lock(run)
    if run.status != RunStatus.STALLED:
        raise InvalidInput.because("wrong_state", f"This run is {run.status}, and not stalled.")
    if launching.launch_of(run):
        raise InvalidInput.because("part_of_launch", "This run costs no quota. Cancel its launch.")
    events.record(events.Tag.RUN_REFUNDED, run, actor)
    message = "A maintainer cancelled this run, which the site could not grade. It costs no quota."
    intake.cancel(run, actor, [Problem("refunded", message)])
