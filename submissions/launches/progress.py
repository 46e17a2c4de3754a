"""How far a launch has come, and what it has spent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Sum

from fullpass_formats.problems import Problem
from leaderboard.models import Run, RunStatus
from submissions.jobs.missing_workers import worker_warnings
from submissions.launches import budgets
from submissions.models import Job, Launch, LaunchedRun, ModelCall
from submissions.progress import RunSummary, summaries_of

STATUSES = ("running", "paused", "finished", "cancelled")
_HELD_BACK = "held back"


@dataclass(frozen=True)
class RunProgress:
    launched: LaunchedRun
    summary: RunSummary
    spent: float


@dataclass(frozen=True)
class LaunchProgress:
    launch: Launch
    status: str
    runs: list[RunProgress]
    # Tasks that a worker holds now, and those that a fault or the budget holds back.
    running: int
    held_back: int
    # In US dollars. Calls under way hold their worst case, which is not yet spent.
    spent: float
    reserved: float
    # The part of `spent` that is the worst case of calls whose figures never came.
    assumed: float
    problems: list[Problem]

    @property
    def tasks(self) -> int:
        return sum(run.summary.tasks for run in self.runs)

    @property
    def done(self) -> int:
        return sum(run.summary.tasks_done for run in self.runs)

    @property
    def is_finished(self) -> bool:
        return self.status in ("finished", "cancelled")

    @property
    def by_pair(self) -> list[list[RunProgress]]:
        """The repeats of each model and harness."""
        pairs = defaultdict(list)
        for run in self.runs:
            pairs[run.launched.model, run.launched.harness].append(run)
        return list(pairs.values())


def progress_of(launch: Launch) -> LaunchProgress:
    return progress_of_each([launch])[0]


def progress_of_each(listed: Iterable[Launch]) -> list[LaunchProgress]:
    """With the same few queries for any number of launches."""
    launches = list(listed)
    launched = list(
        LaunchedRun.objects.filter(launch__in=launches)
        .order_by("model", "harness", "repeat")
        .select_related("run__version__benchmark", "run__model", "run__harness_version__harness")
    )
    runs = [each.run for each in launched]
    held = dict(budgets.calls_under_way(*launches).values_list("job__run").annotate(Sum("cost")))
    calls = ModelCall.objects.filter(
        launch__in=launches, state__in=[ModelCall.State.OPEN, ModelCall.State.ASSUMED]
    )
    unconfirmed = dict(calls.values_list("launch").annotate(Sum("cost")))
    jobs, idle, by_launch = _jobs_by_launch(runs), worker_warnings(runs), defaultdict(list)
    for each, summary in zip(launched, summaries_of(runs), strict=True):
        spent = max(0, each.charged - held.get(each.run_id, 0))
        by_launch[each.launch_id].append(RunProgress(each, summary, spent))

    def progress(launch: Launch) -> LaunchProgress:
        its, counts = by_launch[launch.id], jobs[launch.id]
        own = [each.launched.run for each in its]
        reserved = sum(held.get(run.id, 0) for run in own)
        return LaunchProgress(
            launch=launch,
            status=_status(own, counts),
            runs=its,
            running=counts[Job.State.RUNNING],
            held_back=counts[_HELD_BACK],
            spent=round(sum(run.spent for run in its), 9),
            reserved=reserved,
            assumed=max(0, round(unconfirmed.get(launch.id, 0) - reserved, 9)),
            problems=_problems(own, idle),
        )

    return list(map(progress, launches))


def _jobs_by_launch(runs: list[Run]) -> dict[UUID, Counter[str]]:
    # A regrade's jobs are no part of the launch.
    under_way = [run for run in runs if not run.is_finished]
    jobs = Job.objects.filter(run__in=under_way, state__in=Job.UNFINISHED)
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    groups = jobs.values_list("run__launched__launch", "state", "stalled").annotate(Count("id"))
    for launch_id, state, stalled, count in groups:
        counts[launch_id][_HELD_BACK if stalled and state == Job.State.WAITING else state] += count
    return counts


def _status(runs: list[Run], jobs: Counter[str]) -> str:
    if all(run.is_finished for run in runs):
        return "cancelled" if any(r.status == RunStatus.CANCELLED for r in runs) else "finished"
    return "paused" if 0 < jobs[_HELD_BACK] == jobs.total() else "running"


def _problems(runs: list[Run], idle: Mapping[UUID, list[Problem]]) -> list[Problem]:
    """Each cause once, however many runs it holds back."""
    stalls = [(error["code"], error["message"]) for run in runs for error in run.errors]
    waits = [(each.code, each.message) for run in runs for each in idle.get(run.id, [])]
    return [Problem(*cause) for cause in dict.fromkeys(stalls + waits)]
