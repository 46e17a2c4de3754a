"""What a list says about each run, read in the same few queries however long the list is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Max

from fullpass_formats.problems import Problem
from leaderboard.events import Tag
from leaderboard.masking import masked_json
from leaderboard.models import Event, Run, Score, Task, TaskResult, TaskSet
from leaderboard.publishing import decisions
from submissions.jobs.missing_workers import worker_warnings
from submissions.progress import queue_places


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
