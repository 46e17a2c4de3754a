"""Runs that hold the same submission, because it was carried over to other benchmark versions."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from leaderboard.models import Run


def origin_of(run: Run) -> UUID:
    """The id of the run that was uploaded."""
    return run.origin_id or run.id


def lineage_of(*runs: Run) -> QuerySet[Run]:
    """With the runs themselves."""
    origins = list(map(origin_of, runs))
    return Run.objects.filter(Q(id__in=origins) | Q(origin__in=origins))


def lineages_of(runs: Sequence[Run]) -> dict[UUID, list[Run]]:
    """Each run's own lineage, oldest first."""
    by_origin: dict[UUID, list[Run]] = defaultdict(list)
    for relative in lineage_of(*runs).select_related("version").order_by("created_at"):
        by_origin[origin_of(relative)].append(relative)
    return {run.id: by_origin[origin_of(run)] for run in runs}
