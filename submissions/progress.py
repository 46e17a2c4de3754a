"""Where each task of an assessment stands. Holds counts only, so anyone may see it."""

from dataclasses import dataclass

from leaderboard.models import Assessment, Task, TaskResult
from submissions.models import Job

STATES = ("waiting", "running", "stalled", "cancelled", "done")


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
