"""Whether this web server can do its job."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from leaderboard.models import Benchmark


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    try:
        Benchmark.objects.exists()
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")
