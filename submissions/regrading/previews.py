"""How a board's ranks and scores would change, before a maintainer makes it so."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from django.db import transaction
from django.db.models import QuerySet

from leaderboard.models import Assessment, BenchmarkVersion, Run, Score, TaskSet, Visibility
from leaderboard.results.assessments import overall_score
from leaderboard.results.entries import RowIdentity
from leaderboard.results.lineage import lineage_of
from leaderboard.reviews.corrections import Placed, standing_in, with_corrections
from leaderboard.statistics.ranks import ranks
from submissions.models import Regrade
from submissions.regrading.regrades import new_grader


@dataclass(frozen=True)
class RegradeRow:
    # One of the runs behind the row, for its model and harness.
    run: Run
    rank: int | None
    full_pass: float
    strict: float


@dataclass(frozen=True)
class RankChange:
    """A side is None where the row is not on that board."""

    run: Run
    before: RegradeRow | None
    after: RegradeRow | None


@dataclass(frozen=True)
class CorrectionsKept:
    assessment: Assessment
    kept: int
    lapsed: list[Placed]


@dataclass(frozen=True)
class CarriedScore:
    run: Run
    # The public run that it is a copy of.
    earlier: Run | None
    before: Score | None
    after: Score | None
    corrections: CorrectionsKept | None


def corrections_in(assessment: Assessment) -> CorrectionsKept:
    standing = standing_in(assessment)
    lapsed = [placed for placed in standing if placed.number is None]
    return CorrectionsKept(assessment, len(standing) - len(lapsed), lapsed)


def of_regrade(regrade: Regrade) -> list[RankChange]:
    """The board that would show the new grades, beside the one that it would replace."""
    grader = new_grader(regrade)
    scores = _scores(regrade.version).filter(assessment__run__visibility=Visibility.PUBLISHED)
    live = scores.filter(assessment__is_live=True)
    shown = regrade.version.current_grader if regrade.whole_board else grader
    kept = live.filter(assessment__grader=grader).exclude(
        assessment__run__in=regrade.drafts.values("run")
    )
    drafts = [score for draft in regrade.drafts.all() for score in _corrected(draft, scores)]
    return _changes(live.filter(assessment__grader=shown) if shown else [], [*kept, *drafts])


@transaction.atomic
def _corrected(draft: Assessment, scores: QuerySet[Score]) -> list[Score]:
    """Corrects it and rolls that back, so that the preview cannot differ from the real thing."""
    found = list(scores.filter(assessment=with_corrections(draft)))
    transaction.set_rollback(True)
    return found


def of_carried(version: BenchmarkVersion, runs: Sequence[Run]) -> list[RankChange]:
    """This version's default board with these runs on it, beside the same board without them."""
    first = runs[0].assessment if runs else None
    grader = version.current_grader or (first.grader if first else None)
    if grader is None:
        return []
    live = _scores(version).filter(assessment__is_live=True, assessment__grader=grader)
    public = list(live.filter(assessment__run__visibility=Visibility.PUBLISHED))
    return _changes(public, [*public, *live.filter(assessment__run__in=runs)])


def carried_score(run: Run) -> CarriedScore:
    earlier = lineage_of(run).filter(visibility=Visibility.PUBLISHED).order_by("created_at").last()
    before = overall_score(earlier.assessment) if earlier else None
    corrections = corrections_in(run.assessment) if run.assessment else None
    return CarriedScore(run, earlier, before, overall_score(run.assessment), corrections)


def _scores(version: BenchmarkVersion) -> QuerySet[Score]:
    return Score.objects.filter(
        task_set__version=version, task_set__key=TaskSet.ALL
    ).select_related(
        *(f"assessment__run__{part}" for part in ("model", "harness_version__harness", "owner"))
    )


def _changes(old: Iterable[Score], new: Iterable[Score]) -> list[RankChange]:
    before, after = _ranked(old), _ranked(new)
    return [
        RankChange(ranked.run, before.get(row), after.get(row))
        for row, ranked in (after | before).items()
    ]


def _ranked(scores: Iterable[Score]) -> dict[RowIdentity, RegradeRow]:
    """Best first."""
    by_row = defaultdict(list)
    for score in scores:
        by_row[RowIdentity.of_run(score.assessment.run)].append(score)
    means = {
        row: (fmean(s.full_pass for s in group), fmean(s.strict or 0 for s in group))
        for row, group in by_row.items()
    }
    order = sorted(means, key=means.__getitem__, reverse=True)
    places = ranks([means[row][0] for row in order])
    return {
        row: RegradeRow(by_row[row][0].assessment.run, place, *means[row])
        for row, place in zip(order, places, strict=True)
    }
