"""A stand-in for Co-Design Bench's public archive loads, and a run of its size is accepted.

It has the real archive's layout, counts and size. Its contents are invented.
"""

import json
import random
import tarfile
import time

import pytest
from django.core.management import call_command
from PIL import Image

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.archives import opened
from fullpass_formats.runs.run_folder import read_run
from grading.judging.attachments.recordings import lacking_transcripts
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import Criterion
from tests.factories import write_files
from tests.recordings import record

pytestmark = pytest.mark.slow

ARCHIVE_BYTES, CRITERIA = 624_362_266, 521
# Each kind of attachment, how many tasks have it, and its size here.
ATTACHMENTS = [("wav", 32, 4e6), ("mp4", 24, 20e6), ("txt", 16, 1e6), ("png", 4, 1e6), ("", 20, 0)]


def write_stand_in(root):
    samples = {
        "wav": record(root / "sample.wav").read_bytes(),
        "mp4": record(root / "sample.mp4", pictures=True).read_bytes(),
        "txt": b"A memo.\n",
    }
    Image.new("RGB", (1440, 1600), "white").save(root / "sample.png")
    samples["png"] = (root / "sample.png").read_bytes()
    kinds = [(kind, size) for kind, count, size in ATTACHMENTS for _ in range(count)]
    noise = random.Random(0)
    for number, (kind, size) in enumerate(kinds):
        task_id = f"{number:08x}"
        criteria = [f"Criterion {k}." for k in range(number, CRITERIA, len(kinds))]
        rubric = {
            "uuid": task_id,
            "task_id": "x",
            "criteria": criteria,
            "total_points": len(criteria),
        }
        files = {
            "project/index.html": "<p>A starting app with a few words.</p>",
            "user_queries.json": '[{"text": "Change the marked part."}]',
            "rubric.json": json.dumps(rubric),
        }
        project = write_files(root / "cases" / task_id, files) / "project"
        (project / "_annotations").mkdir()
        (project / "_annotations/marked.png").write_bytes(samples["png"])
        if kind:
            # Noise after the end gives it the size of a real one, and as little compression.
            (project / "_attachments").mkdir()
            content = samples[kind] + noise.randbytes(int(size))
            (project / f"_attachments/attached.{kind}").write_bytes(content)


def test_it_fits_our_limits(db, stored_files, tmp_path):
    write_stand_in(tmp_path)
    archive = tmp_path / "eval_withrubric.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=0) as tar:
        tar.add(tmp_path / "cases", "cases")
    assert archive.stat().st_size >= ARCHIVE_BYTES

    started = time.monotonic()
    call_command("benchmark", "add", str(archive), "--slug", "co-design-bench-96")
    print(f"Loaded {archive.stat().st_size:,} bytes in {time.monotonic() - started:.0f} s.")
    version = find_version("co-design-bench-96")
    assert version.tasks.count() == 96
    assert Criterion.objects.filter(task__version=version).count() == CRITERIA

    tasks = read_benchmark(tmp_path).tasks
    assert sum(bool(lacking_transcripts(task)) for task in tasks) == 32 + 24

    # A run keeps each task's attachments, so it is as large as the benchmark.
    archive.unlink()
    with tarfile.open(run_archive := tmp_path / "run.tar", "w") as tar:
        for task in tasks:
            tar.add(task.starting_app, task.id)
    with opened(run_archive) as folder:
        assert len(read_run(folder, [task.id for task in tasks]).apps) == 96
