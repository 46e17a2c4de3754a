"""How far a launch has come, and what it has spent."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Q, Sum

from fullpass_formats.problems import Problem
from leaderboard.models import Run, RunStatus
from submissions.jobs.missing_workers import worker_warnings
from submissions.launches import budgets
from submissions.models import Job, Launch, LaunchedRun, ModelCall
from submissions.progress import RunSummary, summaries_of

STATUSES = ("running", "paused", "finished", "cancelled")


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
    launched = list(
        launch.runs.order_by("model", "harness", "repeat").select_related(
            "run__version__benchmark", "run__model", "run__harness_version__harness"
        )
    )
    runs = [each.run for each in launched]
    held = dict(budgets.calls_under_way(launch).values_list("job__run").annotate(Sum("cost")))
    unconfirmed = launch.calls.filter(state__in=[ModelCall.State.OPEN, ModelCall.State.ASSUMED])
    # A regrade's jobs are no part of the launch.
    under_way = [run for run in runs if not run.is_finished]
    jobs = Job.objects.filter(run__in=under_way, state__in=Job.UNFINISHED).aggregate(
        running=Count("id", filter=Q(state=Job.State.RUNNING)),
        waiting=Count("id", filter=Q(state=Job.State.WAITING, stalled=False)),
        held_back=Count("id", filter=Q(state=Job.State.WAITING, stalled=True)),
    )
    if under_way:
        is_paused = jobs["held_back"] and not (jobs["running"] or jobs["waiting"])
        status = "paused" if is_paused else "running"
    else:
        status = "cancelled" if any(r.status == RunStatus.CANCELLED for r in runs) else "finished"
    each_run = [
        RunProgress(each, summary, max(0, each.charged - held.get(each.run_id, 0)))
        for each, summary in zip(launched, summaries_of(runs), strict=True)
    ]
    return LaunchProgress(
        launch=launch,
        status=status,
        runs=each_run,
        running=jobs["running"],
        held_back=jobs["held_back"],
        spent=round(sum(run.spent for run in each_run), 9),
        reserved=sum(held.values()),
        assumed=max(0, round(budgets.total(unconfirmed) - sum(held.values()), 9)),
        problems=_problems(runs),
    )


def _problems(runs: list[Run]) -> list[Problem]:
    """Each cause once, however many runs it holds back."""
    stalls = [(error["code"], error["message"]) for run in runs for error in run.errors]
    idle = [(each.code, each.message) for found in worker_warnings(runs).values() for each in found]
    return [Problem(*cause) for cause in dict.fromkeys(stalls + idle)]
