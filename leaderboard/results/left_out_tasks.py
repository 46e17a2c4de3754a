"""Leave a task that no upload can be graded on out of every upload's figures.

A layer keeps files and no running process. Imported results were graded where their agents ran,
so they keep the task, on their own board.
"""

from django.db import transaction
from django.utils import timezone

from fullpass_formats.grades.verdicts import Outcome
from leaderboard import events
from leaderboard.caching import revisions
from leaderboard.locks import lock_runs
from leaderboard.models import Assessment, Entry, Provenance, Score, Task, TaskResult
from leaderboard.results import assessments
from leaderboard.results.entries import refresh_rows

_LEFT_OUT = {
    "outcome": Outcome.LEFT_OUT,
    "full_pass": False,
    "message": "This task needs a process left running, so it counts in no upload's score.",
    "reuse_key": "",
}


def left_out_result() -> TaskResult:
    """Unsaved, and with no assessment or task yet."""
    return TaskResult(**_LEFT_OUT)


def record_left_out(assessment: Assessment, task: Task) -> None:
    assessment.results.update_or_create(task=task, defaults=_LEFT_OUT)


def is_left_out(task: Task) -> bool:
    """With one of its version's runs locked, the answer holds until the transaction ends."""
    return task.is_harbor and Task.objects.filter(id=task.id, needs_running_process=True).exists()


@transaction.atomic
def leave_out(task: Task) -> None:
    """Also of the runs that have been scored already. Call it with no run locked."""
    version = task.version
    runs = lock_runs(version.runs.all())
    revisions.bump(version.benchmark_id)
    unmarked = Task.objects.filter(id=task.id, needs_running_process=False)
    if not unmarked.update(needs_running_process=True):
        return
    for task_set in version.task_sets.all():
        if task_set.holds(task.track):
            # Its floors were measured with the task.
            task_set.left_out, task_set.floors = [*task_set.left_out, task.key], {}
            task_set.save(update_fields=["left_out", "floors"])
    graded = Assessment.objects.filter(run__version=version, provenance=Provenance.GRADED)
    TaskResult.objects.filter(assessment__in=graded, task=task).update(**_LEFT_OUT)
    for assessment in graded.exclude(finished_at=None):
        assessment.scores.all().delete()
        Score.objects.bulk_create(assessments.scores_of(assessment))
    Entry.objects.filter(
        task_set__in=[each for each in version.task_sets.all() if each.holds(task.track)],
        provenance=Provenance.GRADED,
        retired_at=None,
    ).update(retired_at=timezone.now(), retired_because=Entry.Change.LEFT_OUT)
    refresh_rows(runs, Entry.Change.LEFT_OUT)
    reason = f"Task {task.key} of {version.name} needs a process left running."
    events.record(events.Tag.TASK_LEFT_OUT, version.benchmark, reason=reason)
