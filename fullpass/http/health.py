"""Health checks: whether this web server is running, and whether it can serve pages."""

from functools import cache

from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from fullpass.operations.outages import outage_behind


@never_cache
def alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", "text/plain")


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    """Redis is not asked, as the boards stay up without it."""
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except DatabaseError as error:
        if not (outage := outage_behind(error)):
            raise
        return HttpResponse(f"{outage.value}\n", "text/plain", status=503)
    if not _needed_migrations() <= applied.keys():
        return HttpResponse("The database is not migrated.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


@cache
def _needed_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())
