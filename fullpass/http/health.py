"""Health checks: whether this web server runs and can serve pages, and whether jobs are done."""

from functools import cache

from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from leaderboard.outages import outage_behind
from submissions.jobs.missing_workers import unattended_queues


@never_cache
def alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", "text/plain")


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    """Stuck jobs fail only `?check=workers`, or a load balancer would take the boards down too."""
    try:
        applied = MigrationRecorder(connection).applied_migrations()
        if not _needed_migrations() <= applied.keys():
            return HttpResponse("The database is not migrated.\n", "text/plain", status=503)
        stuck = unattended_queues()
    except DatabaseError as error:
        if not (outage := outage_behind(error)):
            raise
        return HttpResponse(f"{outage.value}\n", "text/plain", status=503)
    report = "".join(f"Jobs wait, and no {queue} worker takes them.\n" for queue in stuck)
    fails = stuck and request.GET.get("check") == "workers"
    return HttpResponse(report or "ok\n", "text/plain", status=503 if fails else 200)


@cache
def _needed_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())
