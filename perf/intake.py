"""How fast results get in: `python -m perf.intake [upload] [largest] [layer] [import]`.

All data is generated. Each piece of the site's work runs in a process of its own, which reports
its time without Django's start-up, and its peak memory.
"""

import argparse
import json
import math
import random
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from perf.support.report import MB, Result, memory_result, report
from tests.live import Site, process
from tests.services import listens, wait_for

TASKS = [f"task-{number:02}" for number in range(96)]
SOURCE_FILES = 20
REPEATS = 3
TAGS = ["--model=Generated", "--harness=Generated", "--harness-version=1"]

TIMED = """
import json, time
from perf.support.report import peak_memory
{before}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
{after}
print(json.dumps([seconds, peak_memory()]))
"""
VALIDATION = {
    "before": """
from django.core.files import File
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import User
from leaderboard.names.aliases import Tags
from submissions.jobs.performing import perform
from submissions.uploads import intake
owner = User.objects.get_or_create(username="bench", is_maintainer=True)[0]
submission = intake.Submission(owner, find_version("generated"), Tags("Generated", "Generated"))
run = intake.submit(submission, File(open("{path}", "rb")))
""",
    "work": "perform(run.jobs.get().id)",
    "after": "run.refresh_from_db(); assert run.status == 'grading', run.errors",
}
IMPORT = {
    "before": """
from pathlib import Path
from leaderboard.benchmarks.loading import find_version
from leaderboard.names.aliases import Tags
from submissions.imports.request import Import
from submissions.imports.storing import import_path
request = Import(None, find_version("generated"), Tags("", "", ""), publish=True)
""",
    "work": 'import_path(request, Path("{path}"))',
    "after": "",
}


def timed(site: Site, parts: dict[str, str], **values: object) -> tuple[float, int]:
    code = TIMED.format(**{name: part.format(**values) for name, part in parts.items()})
    seconds, memory = json.loads(site.run("shell", "--no-imports", "-c", code).stdout)
    return seconds, memory


def app_files(task: str, size: int, media_seed: int, edits: int) -> Iterator[tuple[str, bytes]]:
    """Source files, three of which depend on `edits`, and an attachment that does not compress."""
    yield "index.html", b"<p>A generated app, for measuring.</p>"
    for number in range(SOURCE_FILES):
        words = random.Random(f"{task} {number} {edits if number < 3 else 0}")
        lines = (f"export const value{line} = {words.random()};\n" for line in range(150))
        yield f"src/part{number}.js", "".join(lines).encode()
    yield (
        "_attachments/clip.mp4",
        random.Random(f"{task} {media_seed}").randbytes(size // len(TASKS)),
    )


def write_run(archive: Path, size: int, media_seed: int, edits: int) -> None:
    with zipfile.ZipFile(archive, "w") as output:
        for task in TASKS:
            for name, content in app_files(task, size, media_seed, edits):
                # Stored media is the harder case for us: unzip then has almost nothing to do.
                packing = zipfile.ZIP_STORED if name.endswith(".mp4") else zipfile.ZIP_DEFLATED
                output.writestr(f"{task}/{name}", content, packing)


def site_with_benchmark(folder: Path, size: int) -> Site:
    benchmark = folder / "benchmark"
    for task in TASKS:
        case = benchmark / "cases" / task
        (case / "project").mkdir(parents=True)
        (case / "user_queries.json").write_text(json.dumps([{"text": "A generated request."}]))
        (case / "rubric.json").write_text(json.dumps({"criteria": ["A generated criterion."]}))
        for name, content in app_files(task, size, media_seed=0, edits=0):
            file = case / "project" / name
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
    site = Site.at(folder)
    site.run("benchmark", "add", benchmark, "--slug=generated")
    shutil.rmtree(benchmark)
    return site


def unzip_and_hash(archive: Path) -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(["unzip", "-q", archive, "-d", folder], check=True)
        subprocess.run(["sha256sum", archive], check=True, capture_output=True)
        return time.perf_counter() - start


def upload(folder: Path, scale: float) -> Iterator[Result]:
    size, archive, peak = round(scale * 700 * MB), folder / "run.zip", 0
    site = site_with_benchmark(folder, size)
    for what, new_media in (("every attachment new", True), ("attachments unchanged", False)):
        ours, theirs = [], []
        for repeat in range(1, math.ceil(scale * REPEATS) + 1):
            write_run(archive, size, repeat * new_media, edits=repeat + REPEATS * new_media)
            theirs.append(unzip_and_hash(archive))
            seconds, memory = timed(site, VALIDATION, path=archive)
            ours.append(seconds)
            peak = max(peak, memory)
        yield Result(
            f"Validating and storing {size / MB:.0f} MB, {what}",
            f"{median(ours):.1f} s",
            f"{median(theirs):.1f} s for unzip and sha256sum",
            median(ours) / median(theirs),
            at_most=2,
        )
    yield memory_result(f"{size / MB:.0f} MB", peak)

    site.environment["FULLPASS_TOKEN"] = token = site.token()
    web = [site.program, "web", "--empty", f"--port={site.port}"]
    with process(web, folder / "web.log", env=site.environment):
        wait_for(lambda: listens(site.port), what="the web server")
        reply = site.run(
            "submit", archive, "--site", site.url, "--benchmark=generated", "--json", *TAGS
        )
        sent = site.api(token).get(f"uploads/{json.loads(reply.stdout)['id']}/").json()["size"]
    whole = archive.stat().st_size
    work = "`fullpass submit`, three source files changed in each task"
    yield Result(work, f"{sent / MB:.2f} MB", f"{whole / MB:.0f} MB", sent / whole, at_most=0.02)


def largest(folder: Path, scale: float) -> Iterator[Result]:
    site = site_with_benchmark(folder, size=0)
    write_run(folder / "run.zip", round(scale * (2**31 - 8 * MB)), media_seed=1, edits=1)
    yield memory_result(f"{2 * scale:g} GiB", timed(site, VALIDATION, path=folder / "run.zip")[1])


def layer(folder: Path, scale: float) -> Iterator[Result]:
    """Most of its bytes are in one file, and most of its entries are small files."""
    task = folder / "benchmark" / TASKS[0]
    for name in ("task.toml", "instruction.md", "environment/Dockerfile", "tests/test.sh"):
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_text("# Generated.\n")
    site = Site.at(folder)
    site.run("benchmark", "add", task.parent, "--slug=generated")
    with (
        zipfile.ZipFile(folder / "run.zip", "w") as archive,
        archive.open(f"{task.name}.layer.tar", "w", force_zip64=True) as entry,
        tarfile.open(fileobj=entry, mode="w|", bufsize=MB) as content,
        Path("/dev/zero").open("rb") as zeros,
    ):
        sizes = [round(scale * (2**31 - 60 * MB)), *[100] * round(scale * 50_000)]
        for number, size in enumerate(sizes):
            header = tarfile.TarInfo(f"app/{number}")
            header.size = size
            content.addfile(header, zeros)
    _, memory = timed(site, VALIDATION, path=folder / "run.zip")
    yield memory_result(f"A layer of {2 * scale:g} GiB", memory)


def importing(folder: Path, scale: float) -> Iterator[Result]:
    tasks = [f"task-{number}" for number in range(500)]
    (folder / "tasks.txt").write_text("\n".join(tasks))
    seconds, chance, few = [], random.Random(0), math.ceil(scale * 43)
    for runs in (few, 10 * few):
        rows = (
            f"model-{run // 2},harness-{run % 5},{task},{chance.random() < 0.7},{chance.random()}"
            for run in range(runs)
            for task in tasks
        )
        (folder / "outcomes.csv").write_text(
            "\n".join(["model,harness,task,resolved,cost_usd", *rows])
        )
        site = Site.at(folder, FULLPASS_DATA=str(folder / f"data-{runs}"))
        site.run("benchmark", "add", folder / "tasks.txt", "--slug=generated")
        seconds.append(timed(site, IMPORT, path=folder / "outcomes.csv")[0])
    short, long = seconds
    work, against = f"Importing {10 * few * len(tasks):,} rows", f"{short:.1f} s for a tenth"
    yield Result(work, f"{long:.1f} s", against, long / short, at_most=11)


PARTS = {"upload": upload, "largest": largest, "layer": layer, "import": importing}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    options, results = parser.parse_args(), list[Result]()
    for name in options.parts or PARTS:
        with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
            results += PARTS[name](Path(folder), options.scale)
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
