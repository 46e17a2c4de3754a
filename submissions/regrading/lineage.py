"""Runs that hold the same submission, because it was carried over to other benchmark versions."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import F, Q, QuerySet

from leaderboard.models import Run
from submissions.models import CarriedRun


def origin_of(run: Run) -> UUID:
    """The id of the run that was uploaded."""
    carried = CarriedRun.objects.filter(run=run).first()
    return carried.origin_id if carried else run.id


def lineage_of(run: Run) -> QuerySet[Run]:
    """With the run itself."""
    origin = origin_of(run)
    carried = CarriedRun.objects.filter(origin=origin).values("run")
    return Run.objects.filter(Q(id=origin) | Q(id__in=carried))


def lineages_of(runs: Sequence[Run]) -> dict[UUID, list[Run]]:
    """The same for many runs in two queries, oldest first."""
    origins = dict(CarriedRun.objects.filter(run__in=runs).values_list("run", "origin"))
    origins = {run.id: origins.get(run.id, run.id) for run in runs}
    relatives = Run.objects.filter(
        Q(id__in=origins.values())
        | Q(id__in=CarriedRun.objects.filter(origin__in=origins.values()).values("run"))
    ).annotate(origin=F("carried__origin"))
    by_origin: dict[UUID, list[Run]] = defaultdict(list)
    for relative in relatives.select_related("version").order_by("created_at"):
        by_origin[relative.origin or relative.id].append(relative)
    return {run_id: by_origin[origin] for run_id, origin in origins.items()}
