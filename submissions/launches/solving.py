"""A launch's job: run the agent on one task through the code of `solve`, and store its turns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from authoring.gateway.provider import Cause
from authoring.solve.agent import Agent
from authoring.solve.turns import (
    KeptTurn,
    Terms,
    can_be_graded_in_place,
    can_never_be_graded,
    ended_turns,
    take_turns,
)
from authoring.solve.workspace import NoAttempt
from fullpass_formats.benchmarks.benchmark_folder import read_task
from fullpass_formats.control_characters import one_line
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.turns import Feedback
from grading.faults import PlatformFault
from grading.options import GradingOptions
from grading.sandbox.scratch import private_folder
from leaderboard import blobs
from leaderboard.benchmarks.case_files import task_to_grade, write_case
from leaderboard.connections import release_connection
from leaderboard.models import BenchmarkVersion, Run, Task
from leaderboard.results.conditions import Conditions
from leaderboard.results.effort import caps_for
from leaderboard.results.left_out_tasks import is_left_out, leave_out, record_left_out
from submissions.jobs import judges
from submissions.jobs.leases import Lease, await_database
from submissions.jobs.task_grading import grade_app, prepare_turns, storing_turns
from submissions.launches import launching
from submissions.launches.agents import agent_for
from submissions.launches.budgets import DatabaseLedger
from submissions.launches.configuration import read_configuration
from submissions.launches.launching import LaunchMisconfigured, ProviderUnavailable
from submissions.launches.planning import Pair
from submissions.models import Job, Launch


class AgentFailed(PlatformFault):
    """The harness did not get to finish. Its own work may be why, so its tries are few."""

    code = "agent_failed"


class OverShare(PlatformFault):
    """Each try could cost another share, and would be another chance at the task."""

    code = "over_share"
    waits_for_maintainer = True


def solve_one_task(lease: Lease) -> None:
    launch = lease.run.launched.launch
    if not launch.is_out_of_budget:
        try:
            _solve(lease)
            return
        except NoAttempt as reason:
            await_database()
            is_spent = Launch.objects.filter(id=launch.id, is_out_of_budget=True).exists()
            if not (is_spent and reason.cause == Cause.BUDGET):
                raise _fault_of(reason) from reason
    # The launch is locked before its runs, so it is paused only after this job is handed back.
    with lease.ending(Job.State.WAITING):
        pass
    launching.pause(launch)


def _fault_of(reason: NoAttempt) -> PlatformFault:
    """The reason may quote the provider or a task's build, so only maintainers get its words."""
    if isinstance(reason.__cause__, PlatformFault):
        return reason.__cause__
    kind, message = {
        Cause.OUTAGE: (
            ProviderUnavailable,
            "The model's provider is down, or is limiting this site.",
        ),
        Cause.BUDGET: (ProviderUnavailable, "Other calls held what is left of the budget."),
        Cause.SHARE: (
            OverShare,
            "The agent asked for more than one task's share of the budget. A larger budget gives "
            "a larger share, and a maintainer can then retry the task.",
        ),
        Cause.ACCESS: (
            LaunchMisconfigured,
            "The provider refused this site's key, model or credit.",
        ),
        Cause.REQUEST: (AgentFailed, "One of the harness's requests to its model was refused."),
        None: (AgentFailed, "The harness could not do its work."),
    }[reason.cause]
    return kind(f"{message} That does not count against the run.", str(reason))


def _solve(lease: Lease) -> None:
    job, run, options = lease.job, lease.run, GradingOptions.from_environment()
    assert job.task, "A launch's job has a task."
    assert job.assessment, "A launch's job has an assessment."
    # First, so that no model is paid for work that could not be graded.
    _check_feedback(run)
    judges.bind_grader(job, job.assessment, options)
    judges.check_budget(job.assessment, options.judging)
    agent, caps = _agent(lease, job.task), caps_for(run)
    terms = Terms(run.follow_ups, Feedback(run.feedback or Feedback.COUNT), scoring=True)
    with private_folder() as scratch:
        turns = Path(scratch, "turns")
        if job.checkpoint:
            blobs.write_out(job.checkpoint, turns)
        task = read_task(write_case(job.task, Path(scratch, "whole")))
        to_grade = task_to_grade(job.task, Path(scratch, "cases"), options)
        grade = partial(grade_app, lease, to_grade, options)
        await_database()
        is_known = not can_be_graded_in_place(task.harbor) and is_left_out(job.task)
        if is_known or can_never_be_graded(to_grade, grade):
            _leave_unattempted(lease)
            return

        def keep(turn: KeptTurn) -> None:
            await_database()
            stage = f"turn {turn.number + 1}" if turn.grade else "grading"
            lease.renew(checkpoint=blobs.put_files(read_tree(turns)), stage=stage)
            _check_feedback(run)
            release_connection()

        lease.report_stage("agent")
        release_connection()
        taken = take_turns(
            agent,
            task,
            caps,
            turns,
            terms,
            grade=grade,
            should_stop=lease.should_stop,
            on_turn=keep,
        )
        with storing_turns(lease, list(map(_as_measured, taken))):
            _record_conditions(run, job.task, taken)


def _leave_unattempted(lease: Lease) -> None:
    task, assessment = lease.job.task, lease.job.assessment
    assert task, "A launch's job has a task."
    assert assessment, "A launch's job has an assessment."
    message = (
        "This task has several steps and needs a process left running, so it cannot be graded "
        "here. No agent was started on it, and it counts in no row's completion or coverage."
    )
    await_database()
    leave_out(task)
    with lease.ending(Job.State.DONE, checkpoint=""):
        record_left_out(assessment, task)
        assessment.results.filter(task=task).update(message=message)


def store_ended_turns(run: Run, job: Job) -> list[TaskGrade]:
    """For a locked run whose job will not go on. Returns the grades that they have."""
    assert job.task, "A launch's job has a task."
    assert job.assessment, "A launch's job has an assessment."
    with private_folder() as scratch:
        blobs.write_out(job.checkpoint, turns := Path(scratch, "turns"))
        taken = ended_turns(read_task(write_case(job.task, Path(scratch, "whole"))), turns)
        prepare_turns(run, job.assessment, job.task, list(map(_as_measured, taken)))()
        if taken:
            _record_conditions(run, job.task, taken)
    return [turn.grade for turn in taken if turn.grade]


def _check_feedback(run: Run) -> None:
    """A version's criteria can be hidden at any time, and a run has one kind of feedback."""
    if run.feedback == Feedback.FAILURES:
        await_database()
        if BenchmarkVersion.objects.filter(id=run.version_id, criteria_public=False).exists():
            raise LaunchMisconfigured(
                "This launch's follow-ups name criteria that have since been hidden. Cancel it, "
                "and start another."
            )


def _agent(lease: Lease, task: Task) -> Agent:
    launched = lease.run.launched
    as_launched = lease.job.queue, lease.run.settings
    try:
        offer = read_configuration()
        model, harness = offer.models.get(launched.model), offer.harnesses.get(launched.harness)
        pair = model and harness and Pair(model, harness)
        if pair and (pair.queue(task.needs_engine), pair.settings) == as_launched:
            ledger = DatabaseLedger(lease, launched, pair.model.full_call)
            release_connection()
            return agent_for(pair, ledger)
        cause = "The model, its provider or effort, or the harness's version has been changed."
    except InvalidInput as refusal:
        cause = str(refusal)
    message = "A worker cannot set this agent up as it was launched. Tell the site's operator."
    raise LaunchMisconfigured(message, cause)


def _as_measured(turn: KeptTurn) -> KeptTurn:
    """A harness's log has prices of its own and may omit calls, so the gateway's figures win."""
    if turn.effort is None:
        return turn
    measured = {**turn.attempt.counted, "source": "parsed", "declared": ()}
    return replace(turn, effort=turn.effort.model_copy(update=measured))


def _record_conditions(run: Run, task: Task, taken: Sequence[KeptTurn]) -> None:
    """For a locked run."""
    conditions: Conditions = run.conditions
    served = {one_line(name)[:200] for turn in taken for name in turn.attempt.served_models}
    conditions["served_models"] = sorted(served.union(conditions["served_models"]))
    # An attempt past a cap scores zero before it gets as far as being graded in place.
    if (taken[0].in_place or task.needs_running_process) and (grade := taken[0].grade):
        conditions["graded_in_place"] += 1
        conditions["finished_in_place"] += grade.tally.full_pass
        message = (
            "This task needs a process left running, so it was graded in place. It is "
            f"{'finished' if grade.tally.full_pass else 'unfinished'}, with "
            f"{grade.verdicts.count(Verdict.PASS)} of {len(grade.verdicts)} criteria met. No "
            "upload can be graded on it, so it counts in no row's completion or coverage."
        )
        task.results.filter(assessment=run.assessment_id).update(message=message)
    run.save(update_fields=["conditions"])
