"""Queue a run's tasks for grading, and grade one: fetch its files, call the pipeline, store."""

import logging
from dataclasses import asdict
from pathlib import Path

from django.db.models import Q

from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import Problem
from fullpass_formats.runs.effort import over_cap
from grading.environments.choosing import current_image
from grading.faults import NeedsRunningProcess
from grading.identity import reuse_key
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox.scratch import private_folder
from leaderboard import blobs, masking
from leaderboard.benchmarks.case_files import task_to_grade
from leaderboard.connections import release_connection
from leaderboard.models import Assessment, Provenance, Run, Solution, Task, TaskResult, Visibility
from leaderboard.results import evidence
from leaderboard.results.effort import caps_of, effort_of
from leaderboard.results.left_out_tasks import is_left_out, leave_out, record_left_out
from submissions.jobs import counters, judges
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.jobs.judges import add_transcripts
from submissions.jobs.leases import Lease, await_database
from submissions.models import Job
from submissions.uploads.intake import cancel


def key_of(task: Task, solution: Solution, options: GradingOptions) -> str:
    judged = task.criteria.filter(has_check=False).exists()
    app = [solution.tree, solution.patch, solution.layer]
    return reuse_key([task.key, task.tree], app, options, judged=judged)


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


def queue_grading(run: Run, *, is_draft: bool = False) -> Assessment:
    """Start an assessment, with a job for each task that the run handed in."""
    assessment = run.assessments.create(provenance=Provenance.GRADED, is_draft=is_draft)
    solved = set(run.solutions.values_list("task_id", flat=True))
    jobs = []
    for task in run.version.tasks.all():
        if task.id in solved:
            is_run = task.needs_engine and not task.needs_running_process
            queue = Job.Queue.CONTAINERS if is_run else Job.Queue.GRADING
            jobs.append(Job(run=run, queue=queue, assessment=assessment, task=task))
        else:
            score_zero(assessment, task, Outcome.MISSING, "The run does not have this task.")
    Job.objects.bulk_create(jobs)
    for name in sorted({job.queue for job in jobs}):
        dispatch_on_commit(run.owner_id, name)
    return assessment


def score_zero(
    assessment: Assessment, task: Task, outcome: Outcome, message: str, job: Job | None = None
) -> None:
    if is_left_out(task):
        record_left_out(assessment, task)
        return
    grade = TaskGrade.zero(task.key, task.criteria.count(), outcome, message)
    if job:
        grade.replies, grade.unreadable_replies = job.replies, job.unreadable_replies
    counters.count_grade(grade)
    result = evidence.result_from(grade)
    result.assessment, result.task = assessment, task
    result.save()


def grade_one_task(lease: Lease) -> None:
    job = lease.job
    task, assessment = job.task, job.assessment
    assert task, "A grading job has a task."
    assert assessment, "A grading job has an assessment."
    options = GradingOptions.from_environment()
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
    solution = lease.run.solutions.get(task=task)
    # Caps are checked here, not when queueing, so a run with every task over them gets a grader.
    if excess := over_cap(effort_of(solution), caps_of(lease.run.version)):
        with lease.ending(Job.State.DONE):
            score_zero(assessment, task, Outcome.OVER_CAP, excess)
        return
    key = key_of(task, solution, options)
    # A draft belongs to a regrade, which must not reuse an earlier result.
    may_reuse = options.reuse_results and not assessment.is_draft
    result = copy_of_earlier(key, lease.run) if may_reuse else None
    if result and (not task.needs_engine or result.image == _image_of(task, options)):
        grade = None
    else:
        grade, result = _grade_afresh(lease, assessment, solution, options)
    has_secret = masking.holds_secret(evidence.submitted_diff(result))
    with lease.ending(Job.State.DONE, checkpoint=""):
        if is_left_out(task):
            record_left_out(assessment, task)
            return
        if has_secret:
            _warn_of_secret(lease.run, task)
        result.assessment, result.task, result.reuse_key = assessment, task, key
        result.save()
        if grade:
            counters.count_grade(grade)
        else:
            counters.count_outcome(result.outcome)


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
    lease: Lease, assessment: Assessment, solution: Solution, options: GradingOptions
) -> tuple[TaskGrade, TaskResult]:
    job, task = lease.job, solution.task
    judges.check_budget(assessment, options.judging)

    def record_usage(stage: str, usage: Usage) -> None:
        await_database()
        assessment.token_uses.create(task=task, stage=stage, **asdict(usage))
        counters.count_tokens(stage, usage)
        judges.check_budget(assessment, options.judging)
        release_connection()

    def record_answer(accepted: bool) -> None:
        job.replies += 1
        job.unreadable_replies += not accepted
        lease.renew(replies=job.replies, unreadable_replies=job.unreadable_replies)

    release_connection()
    with private_folder() as scratch:
        app, found = Path(scratch, "app"), Path(scratch, "found")
        source = task_to_grade(task, Path(scratch, "cases"), options)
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

        add_transcripts(source, options.judging)
        release_connection()
        grade = grade_task(
            source,
            app,
            found,
            options,
            on_stage=lease.report_stage,
            should_stop=lease.should_stop,
            on_usage=record_usage,
            on_checkpoint=keep_checkpoint,
            on_answer=record_answer,
            on_progress=lambda line: logger.info("%s: %s", task.key, line),
        )
        grade.replies, grade.unreadable_replies = job.replies, job.unreadable_replies
        await_database()
        return grade, evidence.result_from(grade, found)
