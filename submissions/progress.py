"""Where a run and each of its tasks stand. Holds counts only, so anyone may see it."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Min

from leaderboard.models import Assessment, Run, RunStatus, Task, TaskResult
from submissions.jobs.dispatch import due_jobs
from submissions.models import Job

STATES = ("waiting", "running", "stalled", "cancelled", "done")
_QUEUES: dict[str, Job.Queue] = {
    RunStatus.VALIDATING: Job.Queue.VALIDATION,
    RunStatus.GRADING: Job.Queue.GRADING,
}


@dataclass(frozen=True)
class TaskProgress:
    task: Task
    state: str
    stage: str
    result: TaskResult | None


def task_progress(assessment: Assessment | None) -> list[TaskProgress]:
    """Empty before validation ends, and for cited figures."""
    if assessment is None:
        return []
    # Jobs first: a job that ends in between then has its result too.
    jobs = {job.task_id: job for job in assessment.jobs.defer("fault_detail")}
    results = {
        result.task_id: result for result in assessment.results.prefetch_related("task__criteria")
    }
    return [
        _progress(task, jobs.get(task.id), results.get(task.id))
        for task in assessment.run.version.tasks.all()
        if task.id in jobs or task.id in results
    ]


def _progress(task: Task, job: Job | None, result: TaskResult | None) -> TaskProgress:
    if result or not job:
        return TaskProgress(task, "done", "", result)
    if job.stalled and job.state == Job.State.WAITING:
        return TaskProgress(task, "stalled", "", None)
    return TaskProgress(task, job.state, job.stage, None)


def queue_place(run: Run) -> int | None:
    """From 1, among the runs with work waiting in its queue. None once a worker has begun on it.

    Submitters take turns, so everyone's first run comes before anyone's second, and a run can be
    passed by a newcomer's. Those ahead need not finish before it starts.
    """
    queue = _QUEUES.get(run.status)
    if queue is None or run.jobs.filter(queue=queue, attempt__gt=0).exists():
        return None
    waiting = due_jobs().filter(queue=queue).values_list("run", "run__owner")
    turns: Counter[int | None] = Counter()
    line = []
    for run_id, owner_id, first_job in waiting.annotate(first=Min("id")).order_by("first"):
        turns[owner_id] += 1
        line.append((turns[owner_id], first_job, run_id))
    places = {run_id: place for place, (*_, run_id) in enumerate(sorted(line), 1)}
    return places.get(run.id)
