"""Runs that hold the same submission, because it was carried over to other benchmark versions."""

from uuid import UUID

from django.db.models import Q, QuerySet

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
