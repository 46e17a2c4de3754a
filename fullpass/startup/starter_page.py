"""The button with which the maintainer of an empty site loads the starter benchmark."""

from typing import cast

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from leaderboard.benchmarks import loading
from leaderboard.models import Benchmark, User
from leaderboard.views.guards import maintainers_only
from submissions.examples import STARTER_SLUG, starter_folder


@maintainers_only
@require_POST
def load_starter_benchmark(request: HttpRequest) -> HttpResponse:
    if not Benchmark.objects.filter(slug=STARTER_SLUG).exists():
        loading.add_benchmark(starter_folder(), STARTER_SLUG, cast(User, request.user))
    messages.success(request, "The starter benchmark is loaded. The Submit page has example runs.")
    return redirect("desk")
