"""The progress of a run and of each of its tasks. Holds counts only, so anyone may see it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet

from fullpass_formats.grades.causes import Cause, by_cause
from fullpass_formats.problems import Problem
from leaderboard.events import Tag
from leaderboard.masking import masked_json
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    Event,
    Result,
    Run,
    RunStatus,
    Score,
    Task,
    TaskResult,
    TaskSet,
)
from leaderboard.publishing import decisions
from leaderboard.results.turns import counted_turns
from submissions.jobs.dispatch import due_jobs
from submissions.jobs.missing_workers import worker_warnings
from submissions.models import Job

STATES = ("waiting", "running", "stalled", "cancelled", "done")
_QUEUES: dict[str, list[Job.Queue]] = {
    RunStatus.VALIDATING: [Job.Queue.VALIDATION],
    RunStatus.GRADING: [Job.Queue.GRADING, Job.Queue.CONTAINERS],
}


@dataclass(frozen=True)
class TaskProgress:
    task: Task
    state: str
    stage: str
    result: TaskResult | None
    # The results of its follow-ups so far.
    later: Sequence[Result] = ()


@dataclass(frozen=True)
class Arriving:
    runs: int
    tasks: int
    tasks_graded: int


def arriving_runs(version: BenchmarkVersion) -> Arriving:
    """Only those that go on the board with no review: any other run is still private."""
    runs = version.runs.filter(
        Q(sent_by=None) | Q(publish_asked_by__is_maintainer=True),
        status__in=list(_QUEUES),
        publish_when_graded=True,
        owner__is_maintainer=True,
    )
    count = runs.count()
    graded = TaskResult.objects.filter(assessment__in=runs.values("assessment"))
    return Arriving(count, count * version.tasks.count(), graded.count())


def tasks_of(assessment: Assessment | None) -> QuerySet[Task]:
    """Those with a job or a result: none before validation ends, and none for cited figures."""
    if assessment is None:
        return Task.objects.none()
    return Task.objects.filter(
        Exists(assessment.results.filter(task=OuterRef("id")))
        | Exists(assessment.jobs.filter(task=OuterRef("id"))),
        version=assessment.run.version_id,
    )


def task_progress(assessment: Assessment | None, page: Iterable[Task]) -> list[TaskProgress]:
    """Takes one page of `tasks_of`, since a benchmark may have many thousands of tasks."""
    tasks = {task.id: task for task in page}
    if assessment is None:
        return []
    # Jobs first: a job that ends in between then has its result too.
    held = assessment.jobs.filter(task__in=list(tasks)).defer("fault_detail")
    jobs = {job.task_id: job for job in held}
    results = {result.task_id: result for result in assessment.results.filter(task__in=list(tasks))}
    for task_id, result in results.items():
        result.task = tasks[task_id]
    turns = counted_turns(assessment, results.values())
    return [
        replace(_progress(task, jobs.get(id), results.get(id)), later=turns.get(id, [])[1:])
        for id, task in tasks.items()
    ]


def overturned_in(assessment: Assessment | None) -> int | None:
    """How many verdicts the refutation lowered in all tasks, or None if it ran on none."""
    if assessment is None:
        return None
    refuted = assessment.results.exclude(first_verdicts="")
    letters = refuted.only("assessment", "first_verdicts", "verdicts", "uncorrected_verdicts")
    counts = [result.overturned for result in letters]
    return sum(counts) if counts else None


def unfinished_by_cause(assessment: Assessment | None) -> list[tuple[Cause, list[str]]]:
    """The keys of all its unfinished tasks, whichever page of them is shown."""
    if assessment is None:
        return []
    results = assessment.results.filter(full_pass=False).select_related("task").order_by("task")
    needed = results.only("assessment", "outcome", "full_pass", "noted_cause", "task__key")
    return by_cause((result.task.key, result.cause) for result in needed)


def _progress(task: Task, job: Job | None, result: TaskResult | None) -> TaskProgress:
    if result or not job:
        return TaskProgress(task, "done", "", result)
    if job.stalled and job.state == Job.State.WAITING:
        return TaskProgress(task, "stalled", "", None)
    return TaskProgress(task, job.state, job.stage, None)


def queue_places(runs: Sequence[Run]) -> dict[UUID, int]:
    """From 1, among the runs with work waiting in its queue. A run that has begun has none.

    Submitters take turns, so everyone's first run comes before anyone's second, and a run can be
    passed by a newcomer's. Those ahead need not finish before it starts.
    """
    wanted = {(run.id, queue) for run in runs for queue in _QUEUES.get(run.status, ())}
    if not wanted:
        return {}
    begun = Job.objects.filter(run__in=[run_id for run_id, _ in wanted], attempt__gt=0)
    wanted -= set(begun.values_list("run", "queue").distinct())
    of_runs = due_jobs().exclude(run=None)
    waiting = of_runs.values_list("queue", "run", "run__owner").annotate(first=Min("id"))
    turns, lines = Counter[tuple[str, int | None]](), defaultdict(list)
    for queue, run_id, owner_id, first_job in waiting.order_by("first"):
        turns[queue, owner_id] += 1
        lines[queue].append((turns[queue, owner_id], first_job, run_id))
    return {
        run_id: place
        for queue, line in lines.items()
        for place, (*_, run_id) in enumerate(sorted(line), 1)
        if (run_id, queue) in wanted
    }


@dataclass(frozen=True)
class RunSummary:
    run: Run
    score: Score | None
    tasks: int
    tasks_done: int
    queue_place: int | None
    # Temporary warnings first, and then those that the run has stored.
    warnings: list[dict[str, str | None]]
    # The last word on publishing it, where that came from a maintainer and gave a reason.
    decision: Event | None

    @property
    def declined_because(self) -> str | None:
        declined = self.decision and self.decision.tag == Tag.RUN_DECLINED
        return self.decision.reason if self.decision and declined else None


def summary_of(run: Run) -> RunSummary:
    return summaries_of([run])[0]


def summaries_of(listed: Iterable[Run]) -> list[RunSummary]:
    runs = list(listed)
    scores = scores_of(runs)
    results = TaskResult.objects.filter(assessment__in=[run.assessment_id for run in runs])
    done = dict(results.values_list("assessment").annotate(Count("id")))
    tasks = Task.objects.filter(version__in={run.version_id for run in runs}).order_by()
    sizes = dict(tasks.values_list("version").annotate(Count("id")))
    places, waiting, last = queue_places(runs), worker_warnings(runs), _last_decisions(runs)
    return [
        RunSummary(
            run=run,
            score=scores.get(run.id),
            tasks=sizes.get(run.version_id, 0),
            tasks_done=done.get(run.assessment_id, 0),
            queue_place=places.get(run.id),
            warnings=[
                *(problem.as_json() for problem in waiting.get(run.id, []) + _outdated(run)),
                *masked_json(run.warnings),
            ],
            decision=last.get(run.id),
        )
        for run in runs
    ]


def scores_of(runs: Sequence[Run]) -> dict[UUID, Score]:
    """Each graded run's current score over all tasks, by the run's id."""
    run_ids = {run.assessment_id: run.id for run in runs}
    scores = Score.objects.filter(assessment__in=run_ids, task_set__key=TaskSet.ALL)
    return {run_ids[score.assessment_id]: score for score in scores}


def _last_decisions(runs: Sequence[Run]) -> dict[UUID | None, Event]:
    latest = decisions().filter(run__in=runs).values("run").annotate(last=Max("id")).values("last")
    explained = Event.objects.filter(id__in=latest).exclude(reason="").exclude(actor=None)
    return {event.run_id: event for event in explained}


def _outdated(run: Run) -> list[Problem]:
    """Only while it is under way, when its owner can still save the wait."""
    if run.is_finished or run.version_id == run.version.benchmark.current_version_id:
        return []
    message = (
        f"This run is for version {run.version.label} of the benchmark, which is no longer the "
        "current one. Its score will be on that version's board only."
    )
    return [Problem("version_replaced", message)]
