"""What a new site starts with: the paper's figures, the starter benchmark and its examples."""

from typing import cast

from django.contrib import messages
from django.contrib.auth.hashers import make_password
from django.core.files.base import ContentFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from fullpass.startup.paper import PAPER_SLUG, load_paper
from leaderboard.benchmarks import loading
from leaderboard.models import Benchmark, User
from leaderboard.views.guards import maintainers_only
from submissions import examples
from submissions.uploads import intake


def load_bundled() -> None:
    """Each loads whole or not at all, and only once."""
    for slug, load in ((PAPER_SLUG, load_paper), (examples.STARTER_SLUG, load_starter)):
        if not Benchmark.objects.filter(slug=slug).exists():
            load()


@transaction.atomic
def load_starter() -> None:
    """The examples go through the queue like any other run."""
    version = loading.add_benchmark(examples.starter_folder(), examples.STARTER_SLUG)
    # The owner is a maintainer, so that its runs need no review. Nobody can sign in as it.
    owner, _ = User.objects.get_or_create(
        username="examples", defaults={"is_maintainer": True, "password": make_password(None)}
    )
    for name in examples.EXAMPLE_RUNS:
        tags, archive = examples.example_run(name)
        intake.submit(intake.Submission(owner, version, tags, publish=True), ContentFile(archive))


@maintainers_only
@require_POST
def load_starter_benchmark(request: HttpRequest) -> HttpResponse:
    """The button for the maintainer of a site that started empty."""
    slug = examples.STARTER_SLUG
    if not Benchmark.objects.filter(slug=slug).exists():
        loading.add_benchmark(examples.starter_folder(), slug, cast(User, request.user))
    messages.success(request, "The starter benchmark is loaded. The Submit page has example runs.")
    return redirect("desk")
