"""What a new site starts with: the paper's figures, the starter benchmark and its examples."""

import csv
import tomllib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.hashers import make_password
from django.core.files.base import ContentFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from fullpass_formats.benchmarks import tasks
from fullpass_formats.importers.tables.columns import PUBLISHED_EFFORT
from leaderboard.benchmarks import loading
from leaderboard.models import Benchmark, BenchmarkVersion, CitedTable, LanguageModel, TaskSet, User
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from leaderboard.views.guards import maintainers_only
from submissions import examples
from submissions.uploads import intake

PAPER_SLUG = "co-design-bench"
# They come late in the benchmark, so the complete example finds their results and reuses them.
_FIRST_TASKS = ("signup-validation", "todo-undo")


@transaction.atomic
def load_paper() -> None:
    folder = Path(settings.EXAMPLES_DIR, PAPER_SLUG)
    about = tomllib.loads((folder / "benchmark.toml").read_text())
    rows = _read(folder / "published.csv")
    version = loading.add_version(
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
                effort={column: float(row[column]) for column in PUBLISHED_EFFORT if row[column]},
            )
        )
    citation = Citation(about["citation"], about["citation_url"])
    for (tags, organization), cited in figures.items():
        run = publish_cited(version, tags, cited, citation, settings=about["settings"])
        LanguageModel.objects.filter(id=run.model_id).update(organization=organization)
    for kind, table in (
        (CitedTable.Kind.BREAKDOWNS, _breakdowns(folder)),
        (CitedTable.Kind.HARNESS_STUDY, _harness_study(folder, about)),
    ):
        version.cited_tables.create(
            kind=kind,
            citation=citation.text,
            citation_url=citation.url,
            caveats=about[kind]["caveats"],
            rows=table,
        )


def _read(file: Path) -> list[dict[str, str]]:
    with file.open() as table:
        return list(csv.DictReader(table))


def _breakdowns(folder: Path) -> list[dict[str, Any]]:
    return [
        {**row, "tasks": int(row["tasks"]), "strict": float(row["strict"])}
        for row in _read(folder / "breakdowns.csv")
    ]


def _harness_study(folder: Path, about: dict[str, Any]) -> list[dict[str, Any]]:
    """Every cell of the study, with None in those that we do not know."""
    study = about["harness_study"]
    known = {
        (row["model"], row["track"], row["harness"]): float(row["value"])
        for row in _read(folder / "cross-harness.csv")
    }
    return [
        {
            "model": model,
            "track": track_name,
            "harness": harness,
            "harness_version": harness_version,
            "value": known.get((model, track, harness)),
        }
        for model in study["models"]
        for track, track_name in about["tracks"].items()
        for harness, harness_version in study["harnesses"].items()
    ]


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
    # A run is ranked only when it is all graded, so a short one gives the board its first row.
    tags, archive = examples.example_run("complete", only=_FIRST_TASKS)
    short = replace(tags, model="Example: stopped early"), archive
    for tags, archive in (short, *map(examples.example_run, examples.EXAMPLE_RUNS)):
        submission = intake.Submission(owner, version, tags, publish=True, missing_as_zero=True)
        intake.submit(submission, ContentFile(archive))


@maintainers_only
@require_POST
def load_starter_benchmark(request: HttpRequest) -> HttpResponse:
    """The button for the maintainer of a site that started empty."""
    slug = examples.STARTER_SLUG
    if not Benchmark.objects.filter(slug=slug).exists():
        loading.add_benchmark(examples.starter_folder(), slug, cast(User, request.user))
    messages.success(request, "The starter benchmark is loaded. The Submit page has example runs.")
    return redirect("desk")
