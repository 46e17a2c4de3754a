"""Queue a run's tasks for grading, and grade one: fetch its files, call the pipeline, store.

A job grades one turn, and waits again if its task has another.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from django.db.models import Count, Q

from fullpass_formats.benchmarks import tasks as folder
from fullpass_formats.files.trees import entry_of, read_tree
from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import Problem
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.submitted_apps import SubmittedApp
from fullpass_formats.runs.turns import Turn
from grading.environments.choosing import current_image
from grading.faults import NeedsRunningProcess, PlatformFault
from grading.identity import reuse_key
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox.scratch import private_folder
from leaderboard import blobs
from leaderboard.benchmarks.case_files import starting_entries, task_to_grade
from leaderboard.connections import insert_rows, release_connection
from leaderboard.models import (
    Assessment,
    HandedIn,
    LaterSolution,
    Provenance,
    Result,
    Run,
    Solution,
    Task,
    TaskResult,
    Visibility,
)
from leaderboard.results import environment_files, evidence, turns
from leaderboard.results.effort import caps_for, effort_of
from leaderboard.results.left_out_tasks import (
    is_left_out,
    leave_out,
    left_out_result,
    record_left_out,
)
from submissions.jobs import counters, judges
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.jobs.judges import add_transcripts
from submissions.jobs.leases import Lease, await_database
from submissions.models import Job
from submissions.uploads.intake import cancel


def key_of(task: Task, solution: HandedIn, options: GradingOptions) -> str:
    judged = task.criteria.filter(has_check=False).exists()
    return reuse_key([task.key, task.tree], solution.app, options, judged=judged)


def copy_of_earlier(key: str, run: Run) -> TaskResult | None:
    """An unsaved copy of the newest result with this key, as its grader gave it.

    Another person's private run does not count: a grade that came at once would reveal it.
    """
    if not key:
        return None
    may_be_seen = Q(assessment__run__visibility=Visibility.PUBLISHED) | Q(
        assessment__run__owner=run.owner_id
    )
    earlier = (
        TaskResult.objects.filter(
            may_be_seen,
            reuse_key=key,
            # SQLite uses a partial index only for a query that repeats its condition.
            reuse_key__gt="",
            original=None,
            assessment__is_draft=False,
            assessment__evidence_dropped_at=None,
        )
        .order_by("id")
        .last()
    )
    if earlier:
        earlier.pk, earlier._state.adding = None, True
    return earlier


NOTHING_TO_GRADE = Problem(
    "not_gradable",
    "Every task of this benchmark needs a process left running, so no upload can be graded on it. "
    "Import the results instead.",
)

logger = logging.getLogger(__name__)


def queue_grading(*runs: Run, is_draft: bool = False) -> list[Assessment]:
    """Start an assessment for each of one version's runs, with a job for each task handed in."""
    assessments = Assessment.objects.bulk_create(
        Assessment(run=run, provenance=Provenance.GRADED, is_draft=is_draft) for run in runs
    )
    solved = defaultdict(set)
    for run_id, task_id in Solution.objects.filter(run__in=runs).values_list("run", "task"):
        solved[run_id].add(task_id)
    tasks = runs[0].version.tasks
    queues = {
        id: (Job.Queue.CONTAINERS if engine and not left_out else Job.Queue.GRADING).value
        for id, engine, left_out in tasks.values_list("id", "needs_engine", "needs_running_process")
    }
    jobs, missing, waiting = [], defaultdict(list), set()
    for run, assessment in zip(runs, assessments, strict=True):
        run_hex, assessment_hex, handed_in = run.id.hex, assessment.id.hex, solved[run.id]
        for task_id, queue in queues.items():
            if task_id in handed_in:
                jobs.append((run_hex, assessment_hex, task_id, queue))
                waiting.add((run.owner_id, queue))
            else:
                missing[task_id].append((assessment_hex, task_id))
    insert_rows(Job(), ("run", "assessment", "task", "queue"), jobs)
    _score_missing(missing)
    for owner_id, queue in waiting:
        dispatch_on_commit(owner_id, queue)
    return assessments


def _score_missing(missing: Mapping[int, list[tuple[str, int]]]) -> None:
    """By task, the ids of an assessment and of that task, for each run that lacks it."""
    left_out: list[tuple[str, int]] = []
    by_size: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for task in Task.objects.filter(id__in=missing).annotate(size=Count("criteria")).order_by("id"):
        (left_out if task.needs_running_process else by_size[task.size]).extend(missing[task.id])
    insert_rows(left_out_result(), ("assessment", "task"), left_out)
    # The zeros of two tasks differ only in how many criteria they fail.
    for size, rows in by_size.items():
        zero = TaskGrade.zero("", size, Outcome.MISSING, "The run does not have this task.")
        insert_rows(evidence.result_from(zero), ("assessment", "task"), rows)
    counters.count_outcome(Outcome.MISSING, sum(map(len, by_size.values())))


def score_zero(
    assessment: Assessment, task: Task, outcome: Outcome, message: str, job: Job | None = None
) -> None:
    """For the task's next turn."""
    if is_left_out(task):
        record_left_out(assessment, task)
        return
    grade = TaskGrade.zero(task.key, task.criteria.count(), outcome, message)
    if job:
        grade.replies, grade.unreadable_replies = job.replies, job.unreadable_replies
    counters.count_grade(grade)
    _save(
        turns.as_next(evidence.result_from(grade), turns.results_of(assessment, task)),
        assessment,
        task,
    )


def _save(result: Result, assessment: Assessment, task: Task) -> None:
    result.assessment, result.task = assessment, task
    result.save()


@lru_cache(maxsize=1)
def _options_in(environment: frozenset[tuple[str, str]]) -> GradingOptions:
    """Reading them anew would be a fifth of the site's work for each task."""
    return GradingOptions.from_environment(dict(environment))


def grade_one_task(lease: Lease) -> None:
    job = lease.job
    assessment, task = _graded_by(job)
    options = _options_in(frozenset(os.environ.items()))
    judges.bind_grader(job, assessment, options)
    if not is_left_out(task):
        try:
            _grade_and_store(lease, assessment, task, options)
            return
        except NeedsRunningProcess:
            await_database()
            leave_out(task)
    with lease.ending(Job.State.DONE):
        record_left_out(assessment, task)
        counted = task.version.tasks.filter(needs_running_process=False)
        if not (lease.run.is_finished or counted.exists()):
            cancel(lease.run, None, [NOTHING_TO_GRADE])


def _grade_and_store(
    lease: Lease, assessment: Assessment, task: Task, options: GradingOptions
) -> None:
    earlier, solutions = turns.results_of(assessment, task), turns.solutions_of(lease.run, task)
    solution = solutions[len(earlier)]
    # Caps are checked here, not when queueing, so a run with every task over them gets a grader.
    if excess := over_cap(effort_of(solution), caps_for(lease.run)):
        with _ending_turn(lease, has_next=solution is not solutions[-1]):
            score_zero(assessment, task, Outcome.OVER_CAP, excess)
        return
    tried = zip(solutions, earlier, strict=False)
    same = (r for s, r in tried if s.app == solution.app and r.outcome != Outcome.OVER_CAP)
    grade, key = None, key_of(task, solution, options)
    if not (result := next(same, None) or _reusable(key, assessment, task, options)):
        grade, result = _grade_afresh(lease, solution, options)
    result = turns.as_next(result, earlier)
    if isinstance(result, TaskResult):
        result.reuse_key = key
    has_secret = evidence.secrets_in(task, [result], [solution]).need_a_warning
    with _ending_turn(lease, has_next=solution is not solutions[-1] and not result.full_pass):
        if is_left_out(task):
            record_left_out(assessment, task)
            return
        if has_secret:
            _warn_of_secret(lease.run, task)
        _save(result, assessment, task)
        if grade:
            counters.count_grade(grade)
        else:
            counters.count_outcome(result.outcome)


@contextmanager
def _ending_turn(lease: Lease, *, has_next: bool) -> Iterator[None]:
    if not has_next:
        with lease.ending(Job.State.DONE, checkpoint=""):
            yield
        return
    counts = ("replies", "unreadable_replies", "faults", "costly_faults", "lost_workers")
    with lease.ending(Job.State.WAITING, checkpoint="", stalled=False, **dict.fromkeys(counts, 0)):
        yield
        dispatch_on_commit(lease.run.owner_id, lease.job.queue)


def _reusable(
    key: str, assessment: Assessment, task: Task, options: GradingOptions
) -> Result | None:
    # A draft belongs to a regrade, which must not reuse an earlier result.
    may_reuse = options.reuse_results and not assessment.is_draft
    result = copy_of_earlier(key, assessment.run) if may_reuse else None
    if result and task.needs_engine and result.image != _image_of(task, options):
        return None
    return result


def _image_of(task: Task, options: GradingOptions) -> str:
    with private_folder() as scratch:
        return current_image(task_to_grade(task, Path(scratch), options), options)


def _warn_of_secret(run: Run, task: Task) -> None:
    message = (
        "The changes to this task seem to hold a key or a password. It is masked for everyone but "
        "the run's owner, who should revoke it if it is real."
    )
    if (warning := Problem("secret_masked", message, task.key).as_json()) not in run.warnings:
        run.warnings.append(warning)
        run.save(update_fields=["warnings"])


def _grade_afresh(
    lease: Lease, solution: HandedIn, options: GradingOptions
) -> tuple[TaskGrade, Result]:
    job = lease.job
    release_connection()
    with private_folder() as scratch:
        app, found = Path(scratch, "app"), Path(scratch, "found")
        source = task_to_grade(_graded_by(job)[1], Path(scratch, "cases"), options)
        if solution.layer:
            blobs.write_blob(solution.layer, app := app.with_name("app.layer.tar"))
        elif solution.patch:
            blobs.write_blob(solution.patch, app)
        else:
            blobs.write_out(solution.tree, app)
        if job.checkpoint:
            blobs.write_out(job.checkpoint, found)
        found.mkdir(exist_ok=True)

        def keep_checkpoint() -> None:
            lease.renew(checkpoint=blobs.put_files(read_tree(found)))

        try:
            grade = grade_app(lease, source, options, app, found, on_checkpoint=keep_checkpoint)
        except PlatformFault as fault:
            # It may quote what the submission printed, and maintainers read it.
            secrets = environment_files.secrets_of(solution, _graded_by(job)[1])
            fault.detail = secrets.mask(fault.detail)
            raise
        grade.replies, grade.unreadable_replies = job.replies, job.unreadable_replies
        await_database()
        return grade, evidence.result_from(grade, found)


def _graded_by(job: Job) -> tuple[Assessment, Task]:
    assert job.assessment, "A grading job has an assessment."
    assert job.task, "A grading job has a task."
    return job.assessment, job.task


def grade_app(
    lease: Lease,
    source: folder.Task,
    options: GradingOptions,
    app: Path,
    found: Path,
    in_place: Path | None = None,
    *,
    on_checkpoint: Callable[[], None] | None = None,
) -> TaskGrade:
    """Grade within the judges' budget for the lease's assessment, whose grader has been bound."""
    job, (assessment, task) = lease.job, _graded_by(lease.job)
    await_database()
    judges.check_budget(assessment, options.judging)

    def record_usage(stage: str, usage: Usage) -> None:
        lease.has_paid_a_judge = True
        await_database()
        assessment.token_uses.create(task=task, stage=stage, **asdict(usage))
        counters.count_tokens(stage, usage)
        judges.check_budget(assessment, options.judging)
        release_connection()

    def record_answer(accepted: bool) -> None:
        job.replies += 1
        job.unreadable_replies += not accepted
        lease.renew(replies=job.replies, unreadable_replies=job.unreadable_replies)

    add_transcripts(source, options.judging)
    release_connection()
    return grade_task(
        source,
        app,
        found,
        options,
        on_stage=lease.report_stage,
        should_stop=lease.should_stop,
        on_usage=record_usage,
        on_checkpoint=on_checkpoint,
        on_answer=record_answer,
        on_progress=lambda line: logger.info("%s: %s", task.key, line),
        in_place=in_place,
    )


def solution_from(run: Run, task: Task, turn: Turn, digests: Mapping[Path, str]) -> HandedIn:
    """Unsaved, with its blobs written. `digests` has the files that were hashed already."""
    app, log = turn.app, turn.log
    solution = Solution(run=run) if turn.number == 1 else LaterSolution(run=run, turn=turn.number)
    solution.task = task
    solution.tree = "" if app.patch or app.layer else _store_app(app, task, digests)
    solution.patch = blobs.put_bytes(app.patch.read()) if app.patch else ""
    solution.layer = blobs.put_file(app.layer, digests.get(app.layer)) if app.layer else ""
    if app.layer:
        # Now, so that no page has to wait for it.
        environment_files.of_layer(solution.layer, app.layer)
    solution.log = blobs.put_file(log, digests.get(log)) if log else ""
    solution.effort = turn.effort.model_dump() if turn.effort else None
    return solution


def _store_app(app: SubmittedApp, task: Task, digests: Mapping[Path, str]) -> str:
    starting = starting_entries(task)
    entries = {
        p: entry_of(file, digests.get(file), exact=app.exact) for p, file in app.files.items()
    }
    # Most of a run is the starting app, attachments and all, and that is stored already.
    stored = {entry.digest for entry in starting.values()}
    for path, entry in entries.items():
        if entry.digest and entry.digest not in stored:
            blobs.put_file(app.files[path], entry.digest)
    return blobs.put_tree(app.over(starting, entries))


def prepare_turns(
    run: Run, assessment: Assessment, task: Task, taken: Sequence[Turn]
) -> Callable[[], None]:
    """Write their blobs, which needs no lock. What it returns saves them, with the run locked."""
    solutions = [solution_from(run, task, turn, {}) for turn in taken]
    results: list[Result] = []
    for turn in taken:
        if turn.grade:
            results.append(turns.as_next(evidence.result_from(turn.grade, turn.evidence), results))
    has_secret = evidence.secrets_in(task, results, solutions).need_a_warning

    def save() -> None:
        for solution in solutions:
            solution.save()
        for result, turn in zip(results, taken, strict=False):
            assert turn.grade, "Only the last turn can lack a grade."
            _save(result, assessment, task)
            counters.count_grade(turn.grade)
        if has_secret:
            _warn_of_secret(run, task)

    return save


@contextmanager
def storing_turns(lease: Lease, taken: Sequence[Turn]) -> Iterator[None]:
    """The transaction that ends a job whose worker ran the agent and graded each turn.

    A task that was graded in place, or could not be, is left out of the figures like an upload's.
    """
    assessment, task = _graded_by(lease.job)
    await_database()
    save = prepare_turns(lease.run, assessment, task, taken)
    if any(turn.in_place or not turn.grade for turn in taken):
        leave_out(task)
    with lease.ending(Job.State.DONE, checkpoint=""):
        save()
        if is_left_out(task):
            record_left_out(assessment, task)
        yield
