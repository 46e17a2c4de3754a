"""The starter benchmark's example runs, kept as overlays and handed out as whole archives."""

import io
import zipfile
from functools import cache
from pathlib import Path

from django.conf import settings

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.trees import read_tree
from fullpass_formats.runs.run_folder import read_run
from leaderboard.names.aliases import Tags

STARTER_SLUG = "starter"
EXAMPLE_RUNS = ("complete", "partial", "hard-coded")


def starter_folder() -> Path:
    return Path(settings.EXAMPLES_DIR, "starter", "benchmark")


@cache
def example_run(name: str, only: tuple[str, ...] = ()) -> tuple[Tags, bytes]:
    """Its tags, and a zip with the finished app of every task, or of `only` those."""
    tasks = read_benchmark(starter_folder()).tasks
    run = read_run(starter_folder().parent / "runs" / name, [task.id for task in tasks])
    tags = Tags(run.manifest.model, run.manifest.harness, run.manifest.harness_version)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as output:
        for task in (task for task in tasks if task.id in only or not only):
            app = run.apps[task.id]
            for path, file in sorted(app.over(read_tree(task.starting_app), app.files).items()):
                # ZipInfo's fixed date keeps the bytes the same from one request to the next.
                entry = zipfile.ZipInfo(f"{task.id}/{path}")
                output.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return tags, archive.getvalue()
