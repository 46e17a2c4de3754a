"""What a new site starts with: the paper's figures, the starter benchmark and its examples."""

from django.contrib.auth.hashers import make_password
from django.core.files.base import ContentFile
from django.db import transaction

from fullpass.startup.paper import PAPER_SLUG, load_paper
from leaderboard.benchmarks import loading
from leaderboard.models import Benchmark, User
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
