"""The rows that runs would make if they were published. None is ever stored or cached."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.models import Entry, Run, RunStatus, Score, TaskSet, Visibility
from leaderboard.results import entries
from leaderboard.statistics.ranks import rank_ranges, ranks


class Pool(NamedTuple):
    """The scores that one row would average, oldest first. Its figures cost far more to find."""

    row_id: UUID
    scores: list[Score]

    @property
    def run(self) -> Run:
        return self.scores[0].assessment.run

    @property
    def is_public(self) -> bool:
        return all(s.assessment.run.visibility == Visibility.PUBLISHED for s in self.scores)


def entries_of(pools: Sequence[Pool], run_id: UUID | None = None) -> list[Entry]:
    """Each goes by the id of one of its runs, which only those who may see that run can use."""
    rows = entries.entries_from([(run_id or pool.run.id, pool.scores) for pool in pools])
    for entry, pool in zip(rows, pools, strict=True):
        # Its names came with its scores, and would otherwise be read again for each row.
        run = pool.run
        entry.grader = pool.scores[0].assessment.grader
        entry.owner, entry.model, entry.harness_version = run.owner, run.model, run.harness_version
        entry.pooled = [score.assessment for score in pool.scores]
        entry.unpublished_runs = sum(a.run.visibility != Visibility.PUBLISHED for a in entry.pooled)
    return rows


def pools_of(scores: QuerySet[Score]) -> list[Pool]:
    named = entries.counted_scores(scores).select_related(
        "assessment__run__harness_version__harness",
        "assessment__run__owner",
        "assessment__grader",
        "task_set__version__benchmark",
    )
    return [Pool(*each) for each in entries.by_row(named).items()]


def private_pools(runs: QuerySet[Run]) -> list[Pool]:
    """Of runs with an owner: on all tasks, and only those that have a run that is not public."""
    counted = runs.filter(status=RunStatus.GRADED).exclude(visibility=Visibility.WITHDRAWN)
    # Most runs have no private repeat, and their scores need not be read.
    alike = {name: OuterRef(name) for name in ("version", "owner", "model", "harness_version")}
    private = Run.objects.filter(**alike).exclude(visibility=Visibility.PUBLISHED)
    counted = counted.filter(Exists(private))
    scores = Score.objects.filter(assessment__run__in=counted, task_set__key=TaskSet.ALL)
    return [pool for pool in pools_of(scores) if not pool.is_public]


def row_of(
    run: Run, viewer: access.Viewer, like: Entry | None = None, *, alone: bool = False
) -> Entry:
    """The row of a visible run with those of its repeats that the viewer may see.

    It is on the track and under the grader of `like`, where the run has those. A withdrawn run
    counts only where it is the one asked for.
    """
    runs = access.visible_runs(viewer).filter(
        Q(id=run.id) if alone else Q(id=run.id) | ~Q(visibility=Visibility.WITHDRAWN),
        status=RunStatus.GRADED,
        version=run.version_id,
        owner=run.owner_id,
        model=run.model_id,
        harness_version=run.harness_version_id,
    )
    pools = [
        pool
        for pool in pools_of(Score.objects.filter(assessment__run__in=runs))
        if any(score.assessment.run_id == run.id for score in pool.scores)
    ]

    def fit(pool: Pool) -> tuple[bool, ...]:
        task_set, grader_id = pool.scores[0].task_set, pool.scores[0].assessment.grader_id
        return (
            like is not None and task_set.id == like.task_set_id,
            like is not None and grader_id == like.grader_id,
            task_set.key == TaskSet.ALL,
            any(score.assessment_id == run.assessment_id for score in pool.scores),
        )

    if (pool := max(pools, key=fit, default=None)) is None:
        message = f"The run of {run} has no scores, since its status is {run.status}."
        raise InvalidInput.because("not_graded", message)
    listed = Entry.objects.filter(row_id=pool.row_id, retired_at=None)
    public = listed.first() if pool.is_public and not alone else None
    return public or entries_of([pool], run.id)[0]


def board_row_id(entry: Entry) -> UUID:
    """The id that a row has, or would have, on its board."""
    return entries.row_id_of(entry.pooled[0], entry.task_set_id) if entry.pooled else entry.row_id


def _board_of(entry: Entry) -> QuerySet[Entry]:
    board = entry.task_set.entries.filter(provenance=entry.provenance, grader=entry.grader_id)
    return board.filter(retired_at=None)


def rivals_of(entry: Entry) -> QuerySet[Entry]:
    """The other rows of its board. A private row would replace that of its public repeats."""
    return _board_of(entry).exclude(row_id=board_row_id(entry))


class Standing(NamedTuple):
    rank: int | None
    rank_range: Sequence[int] | None
    rows: int


def standings_of(rows: Sequence[Entry]) -> list[Standing]:
    """For rows of one board: each by completion, among the public rows and itself."""
    if not rows:
        return []
    public = _board_of(rows[0]).values_list("row_id", "full_pass", "full_pass_interval")
    standings = []
    for entry in rows:
        replaced = board_row_id(entry)
        rivals = [(score, interval) for row_id, score, interval in public if row_id != replaced]
        scores, intervals = zip((entry.full_pass, entry.full_pass_interval), *rivals, strict=True)
        standings.append(Standing(ranks(scores)[0], rank_ranges(intervals)[0], len(scores)))
    return standings
