"""What a maintainer should know about each run that waits to be published."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from leaderboard.events import Tag
from leaderboard.models import Event, Run, Score, Visibility
from submissions.regrading.lineage import lineages_of
from submissions.regrading.regrades import lacking_current_grader
from submissions.summaries import scores_of


@dataclass(frozen=True)
class WaitingRun:
    run: Run
    score: Score | None
    flags: list[str]
    declines: list[Event]
    lacks_current_grader: bool
    # The public run that it is a copy of, if it was carried over.
    earlier: Run | None


def describe(runs: Sequence[Run]) -> list[WaitingRun]:
    """A carried run is not validated again, so what was said of its other versions counts too."""
    lineages, scores, lacking = lineages_of(runs), scores_of(runs), lacking_current_grader(runs)
    relatives = [relative for lineage in lineages.values() for relative in lineage]
    noted = Event.objects.filter(run__in=relatives, tag__in=[Tag.RUN_FLAGGED, Tag.RUN_DECLINED])
    events_of = defaultdict(list)
    for event in noted.select_related("actor"):
        events_of[event.run_id].append(event)
    waiting = []
    for run in runs:
        events = [event for relative in lineages[run.id] for event in events_of[relative.id]]
        public = [each for each in lineages[run.id] if each.visibility == Visibility.PUBLISHED]
        is_copy = run != lineages[run.id][0]
        waiting.append(
            WaitingRun(
                run=run,
                score=scores.get(run.id),
                flags=list(dict.fromkeys(e.reason for e in events if e.tag == Tag.RUN_FLAGGED)),
                declines=[event for event in events if event.tag == Tag.RUN_DECLINED],
                lacks_current_grader=run.id in lacking,
                earlier=public[-1] if public and is_copy else None,
            )
        )
    return waiting
