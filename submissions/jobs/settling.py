"""Derive a run's state from its jobs. Safe to repeat, so workers and the sweep both call it."""

from collections import defaultdict

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from fullpass_formats.problems import InvalidInput, Problem
from leaderboard import events
from leaderboard.accounts.run_mail import MailTopic, tell_owner
from leaderboard.locks import lock
from leaderboard.models import Assessment, Entry, Run, RunStatus, User
from leaderboard.results import assessments
from leaderboard.results.entries import refresh_rows
from leaderboard.reviews import corrections
from submissions.jobs.dispatch import dispatch_on_commit, queues
from submissions.models import Job
from submissions.publication import publish_as_asked
from submissions.states import move


@transaction.atomic
def settle(run: Run) -> None:
    lock(run)
    for draft in run.assessments.filter(is_draft=True, finished_at=None):
        if not draft.jobs.exclude(state=Job.State.DONE).exists():
            assessments.finish(draft)
    if run.is_finished or run.status == RunStatus.UPLOADING:
        return
    unfinished = run.jobs.filter(state__in=Job.UNFINISHED)
    if stalls := describe_stalls(unfinished):
        move(run, RunStatus.STALLED, stalls)
    elif run.assessment is None:
        move(run, RunStatus.VALIDATING)
    elif unfinished.exists():
        move(run, RunStatus.GRADING)
    else:
        conclude(run, run.assessment)


def conclude(run: Run, assessment: Assessment) -> None:
    """Score a locked run that has a result for every task, and publish it if that was asked."""
    assessments.finish(assessment)
    assessments.make_live(assessment)
    corrections.apply_standing(run)
    move(run, RunStatus.GRADED)
    if run.publish_when_graded:
        try:
            publish_as_asked(run)
        except InvalidInput as refusal:
            run.warnings += [problem.as_json() for problem in refusal.problems]
            run.save(update_fields=["warnings"])
    # A row shows how many runs its owner has not published, and this run may add to that.
    refresh_rows([run], Entry.Change.PUBLISHED)
    tell_owner(run, MailTopic.GRADED)


def describe_stalls(jobs: QuerySet[Job]) -> list[Problem]:
    """One problem for each cause, with the tasks that it holds back."""
    stalled = jobs.filter(state__in=Job.UNFINISHED, stalled=True)
    tasks_by_cause = defaultdict(list)
    for code, message, key in stalled.values_list("fault_code", "fault_message", "task__key"):
        tasks_by_cause[code, message].append(key or "")
    return [
        Problem(code, message, ", ".join(sorted(set(keys))) or None)
        for (code, message), keys in sorted(tasks_by_cause.items())
    ]


def resume(jobs: QuerySet[Job]) -> None:
    """Let these jobs start afresh. Settle their run afterwards."""
    jobs.filter(state__in=Job.UNFINISHED, stalled=True).update(
        stalled=False, faults=0, lost_workers=0, due_at=Now()
    )


@transaction.atomic
def retry(run: Run, actor: User | None) -> None:
    """Try a run's stalled jobs now, as when a maintainer has fixed the cause."""
    lock(run)
    run.jobs.filter(stalled=True).update(costly_faults=0)
    resume(run.jobs.all())
    events.record(events.Tag.RUN_RETRIED, run, actor)
    settle(run)
    for queue in queues():
        dispatch_on_commit(run.owner_id, queue)
