"""What a maintainer should know about each run that waits to be published."""

from collections.abc import Sequence
from dataclasses import dataclass

from leaderboard.events import Tag
from leaderboard.models import Event, Run, Score, Visibility
from leaderboard.results.lineage import lineages_of
from leaderboard.reviews.flags import RunFlag, flags_of
from submissions.progress import scores_of
from submissions.regrading.regrades import lacking_current_grader

DECLINES_SHOWN = 5


@dataclass(frozen=True)
class WaitingRun:
    run: Run
    score: Score | None
    flags: list[RunFlag]
    # The latest ones of its owner's runs on this benchmark, since a declined run can be sent anew.
    declines: list[Event]
    lacks_current_grader: bool
    # The public run that it is a copy of, if it was carried over.
    earlier: Run | None

    @property
    def open_flags(self) -> list[RunFlag]:
        return [flag for flag in self.flags if not flag.dismissal]

    @property
    def flagged_tasks(self) -> int:
        return sum(flag.task is not None for flag in self.open_flags)


def describe(runs: Sequence[Run]) -> list[WaitingRun]:
    lineages, scores, lacking = lineages_of(runs), scores_of(runs), lacking_current_grader(runs)
    flags = flags_of(runs)
    declined = Event.objects.filter(
        tag=Tag.RUN_DECLINED, run__owner__in=[run.owner_id for run in runs]
    ).select_related("actor", "run__version", "run__model", "run__harness_version__harness")
    waiting = []
    for run in runs:
        public = [each for each in lineages[run.id] if each.visibility == Visibility.PUBLISHED]
        declines = [event for event in declined if _bears_on(event.run, run)]
        declines.sort(key=lambda event: event.run in lineages[run.id])
        waiting.append(
            WaitingRun(
                run=run,
                score=scores.get(run.id),
                flags=flags[run.id],
                declines=declines[::-1][:DECLINES_SHOWN],
                lacks_current_grader=run.id in lacking,
                earlier=public[-1] if public and run.origin_id else None,
            )
        )
    return waiting


def _bears_on(declined: Run | None, run: Run) -> bool:
    return (
        declined is not None
        and declined.owner_id == run.owner_id
        and declined.version.benchmark_id == run.version.benchmark_id
    )
