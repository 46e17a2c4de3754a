"""What a new site starts with: the paper's figures, the starter benchmark and its examples."""

import csv
import tomllib
from collections import defaultdict
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.files.base import ContentFile
from django.db import transaction

from grading import tasks
from leaderboard import catalogue
from leaderboard.cited import Citation, CitedFigures, publish_cited
from leaderboard.models import Benchmark, BenchmarkVersion, LanguageModel, TaskSet, User
from leaderboard.names import Tags
from submissions import examples, intake

PAPER_SLUG = "co-design-bench"
EFFORT_COLUMNS = (
    "median_turns",
    "output_tokens_per_turn",
    "tokens_per_task",
    "execution_share",
    "inspection_share",
    "modification_share",
)


def load_bundled() -> None:
    """Each loads whole or not at all, and only once."""
    for slug, load in ((PAPER_SLUG, load_paper), (examples.STARTER_SLUG, load_starter)):
        if not Benchmark.objects.filter(slug=slug).exists():
            load()


@transaction.atomic
def load_paper() -> None:
    folder = Path(settings.EXAMPLES_DIR, PAPER_SLUG)
    about = tomllib.loads((folder / "benchmark.toml").read_text())
    with (folder / "published.csv").open() as table:
        rows = list(csv.DictReader(table))
    version = catalogue.add_version(
        PAPER_SLUG,
        tasks.Benchmark(
            name=about["name"],
            tasks=(),
            description=about["description"],
            version=about["version"],
            caps=tasks.Caps(**about["caps"]),
            caveats=tuple(about["caveats"]),
            track_names=about["tracks"],
        ),
        BenchmarkVersion.Contents.SIZES,
        track_sizes={r["track"]: int(r["tasks"]) for r in rows if r["track"] != TaskSet.ALL},
    )
    figures = defaultdict(list)
    for row in rows:
        figures[Tags(row["model"], row["harness"]), row["organization"]].append(
            CitedFigures(
                track=row["track"],
                full_pass=float(row["full_pass"]),
                strict=float(row["strict"]),
                graded=float(row["graded"]),
                effort={column: float(row[column]) for column in EFFORT_COLUMNS if row[column]},
            )
        )
    citation = Citation(about["citation"], about["citation_url"])
    for (tags, organization), cited in figures.items():
        run = publish_cited(version, tags, cited, citation)
        LanguageModel.objects.filter(id=run.model_id).update(organization=organization)


@transaction.atomic
def load_starter() -> None:
    """The examples go through the queue like any other run."""
    version = catalogue.add_benchmark(examples.starter_folder(), examples.STARTER_SLUG)
    # A maintainer, so that its runs need no review. Nobody can sign in as it.
    owner, _ = User.objects.get_or_create(
        username="examples", defaults={"is_maintainer": True, "password": make_password(None)}
    )
    for name in examples.EXAMPLE_RUNS:
        tags, archive = examples.example_run(name)
        intake.submit(intake.Submission(owner, version, tags, publish=True), ContentFile(archive))
