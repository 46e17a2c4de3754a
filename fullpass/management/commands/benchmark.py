"""`fullpass benchmark`."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import OperationalError, connection

from authoring.convert.conversion import LOGS_FOLDER, RECORD_FILE, convert
from authoring.convert.converter import Request
from authoring.curate.drafts import approve
from authoring.progress import Progress
from fullpass.management.base import ReportingCommand
from fullpass.startup.migrate import prepare_site
from fullpass_client.terminal import stoppable
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task_ids
from fullpass_formats.control_characters import one_line
from fullpass_formats.grades.scoring import report
from fullpass_formats.problems import InvalidInput
from grading.local.batch import select_tasks
from grading.local.benchmark_check import BenchmarkCheck, check_benchmark
from grading.local.measuring import measure_tasks
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.case_files import write_case
from leaderboard.benchmarks.changes import preview_load
from leaderboard.benchmarks.upkeep import keep_floor
from leaderboard.models import Benchmark, BenchmarkVersion
from leaderboard.outages import advice_on
from leaderboard.results.left_out_tasks import leave_out
from submissions.jobs.judges import grader_for


def add_convert_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="another benchmark's data file or checkout")
    add("--out", type=Path, required=True, metavar="DIR", help="the same folder again resumes")
    add("--task", action="append", default=[], metavar="ID", help="only this task (repeatable)")
    add("--tasks", type=Path, metavar="FILE", help="only these tasks, with one id on each line")
    add("--retry", action="store_true", help="try again the tasks that were left out")
    add("--jobs", type=int, default=core_count(), metavar="N", help="default: %(default)s")
    add("--swebench", type=Path, metavar="DIR", help="a checkout of SWE-bench's harness, v4.1.0")
    add("--repositories", type=Path, metavar="DIR", help="clones to use in place of GitHub")
    add("--images", action="store_true", help="SWE-bench's tasks run in their official images")
    add("--namespace", default="docker.io/swebench", help="of those images (default: %(default)s)")


def run_conversion(options: Mapping[str, Any], write: Callable[[str], None]) -> None:
    if options["jobs"] < 1:
        raise CommandError("--jobs must be 1 or more.")
    out: Path = options["out"]
    request = Request(
        source=options["source"],
        out=out.resolve(),
        options=GradingOptions.from_environment(),
        task_ids=[*options["task"], *(read_task_ids(options["tasks"]) if options["tasks"] else ())],
        retry=options["retry"],
        jobs=options["jobs"],
        swebench=options["swebench"],
        repositories=options["repositories"],
        images=options["namespace"] if options["images"] else "",
    )
    with stoppable("Stopped. Run the same command again to resume."):
        done = convert(request, Progress(sys.stderr))
    for task_id, cause in done.left_out.items():
        write(one_line(f"Left out {task_id}: {cause}"))
    if done.left_out:
        write(f"The causes are in {out / RECORD_FILE}, and their logs in {out / LOGS_FOLDER}.")
    untried = f" {done.not_tried} were not tried." if done.not_tried else ""
    write(f"{done.admitted} of the {done.source_tasks} tasks are in {out}.{untried}")
    if not done.admitted:
        raise CommandError("No task was admitted.")
    if not done.checked:
        write(f"No task was run. To try their references: fullpass benchmark check {out}")
    write(f"To load them: fullpass benchmark add {out} --slug SLUG")


class Command(ReportingCommand):
    help = "Load or convert a benchmark, check or measure its tasks, or approve its drafts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="load a benchmark, or a new version of one")
        add.add_argument(
            "path",
            type=Path,
            help="a benchmark folder or archive; or, to import results, its data file, its folder "
            "of tasks or a list of ids",
        )
        add.add_argument("--slug", required=True, help="the benchmark's name in URLs")
        add.add_argument("--dry-run", action="store_true", help="only say what would change")
        drafts = actions.add_parser("approve", help="approve draft tasks, so that they load")
        drafts.add_argument("folder", type=Path, metavar="DIR", help="the benchmark's folder")
        drafts.add_argument("ids", nargs="*", metavar="ID", help="tasks (default: every draft)")
        check = actions.add_parser("check", help="grade the starting apps and the solutions")
        check.add_argument(
            "benchmark", help="a loaded benchmark's slug, to keep the floor; or a folder or archive"
        )
        _add_trial_arguments(check, "grade each N times, and fail if a verdict varies")
        measure = actions.add_parser("measure", help="fill in fail_to_pass and pass_to_pass")
        measure.add_argument("folder", type=Path, metavar="PATH", help="the benchmark's folder")
        _add_trial_arguments(
            measure, "run the tests N times, but at least twice, to see which vary"
        )
        add_convert_arguments(actions.add_parser("convert", help="convert another benchmark"))

    def handle(self, *, action: str, **options: Any) -> None:
        if options.get("repeats", 1) < 1:
            raise CommandError("--repeats must be 1 or more.")
        if action == "add":
            self._add(options["path"], options["slug"], options["dry_run"])
        elif action == "approve":
            approved = approve(options["folder"], options["ids"])
            self.stdout.write(f"Drafts approved: {len(approved)}.")
        elif action == "convert":
            run_conversion(options, self.stdout.write)
        elif action == "measure":
            with stoppable("Stopped. The tasks listed above were measured."):
                self._measure(options["folder"], options["task"], options["repeats"])
        else:
            with stoppable("Stopped before the check was complete."):
                self._check(options["benchmark"], options["task"], options["repeats"])

    def _add(self, path: Path, slug: str, dry_run: bool) -> None:
        prepare_site()
        candidate = loading.read_candidate(path, slug)
        preview = preview_load(candidate)
        for change in preview.changes:
            self.stderr.write(change)
        for warning in (*preview.warnings, *candidate.source.warnings):
            self.stderr.write(f"Warning: {warning}")
        if dry_run:
            self.stdout.write("Nothing was loaded.")
            return
        version = candidate.load()
        url = version.benchmark.get_absolute_url()
        self.stdout.write(f"{version}: {version.tasks.count()} tasks, at {url}")

    def _measure(self, folder: Path, task_ids: list[str], repeats: int) -> None:
        if folder.is_file():
            raise CommandError("This rewrites each task.json, so unpack it and give the folder.")
        tasks = select_tasks(read_benchmark(folder, allow_unmeasured=True).tasks, task_ids)
        options = GradingOptions.from_environment()
        count = measure_tasks(tasks, options, settings.GRADING_SLOTS, self.stderr.write, repeats)
        self.stdout.write(f"Tasks measured: {count}.")

    def _check(self, name: str, task_ids: list[str], repeats: int) -> None:
        options = GradingOptions.from_environment()
        version = self._loaded_version(name) if "/" not in name and _means_slug(name) else None
        with _written_out(version) if version else opened_benchmark(Path(name)) as folder:
            benchmark = read_benchmark(folder)
            tasks = select_tasks(benchmark.tasks, task_ids)
            for warning in benchmark.warnings:
                self.stderr.write(f"Warning: {warning}")
            jobs = settings.GRADING_SLOTS
            found = check_benchmark(tasks, options, jobs, self.stderr.write, repeats)
        for task in version.tasks.filter(key__in=found.left_out) if version else ():
            leave_out(task)
        if version is None:
            self.stderr.write(
                "No floor was kept, as this is a folder or archive. To keep one, load it with "
                "`fullpass benchmark add` and check its slug."
            )
        elif found.floor and len(tasks) == len(benchmark.tasks):
            keep_floor(version, grader_for(version, options), found.floor)
            self.stderr.write(f"The floor was kept for {version}.")
        else:
            self.stderr.write("No floor was kept, as none was measured on every task.")
        self._report(found, repeats)

    def _report(self, found: BenchmarkCheck, repeats: int) -> None:
        for warning in found.warnings:
            self.stderr.write(f"Warning: {warning}")
        if found.floor:
            floor = report(found.floor)["summary"]
            self.stdout.write(
                f"The untouched apps score {floor['full_pass']:.1f}% full-task completion and "
                f"{floor['strict']:.1f}% criterion coverage."
            )
        if found.problems:
            raise InvalidInput(found.problems)
        if found.opened:
            self.stdout.write("Every starting app builds and opens.")
        if found.solutions:
            self.stdout.write(f"Every solution passes ({found.solutions} graded).")
        self.stdout.write(
            f"No verdict varied in {repeats} gradings."
            if repeats > 1
            else "Each was graded once. To look for verdicts that vary, add --repeats 5."
        )

    def _loaded_version(self, slug: str) -> BenchmarkVersion:
        prepare_site()
        version = loading.find_version(slug)
        if version.contents != BenchmarkVersion.Contents.APPS:
            raise CommandError(f"This site does not hold the starting apps of {version}.")
        if Path(slug).exists():
            self.stderr.write(f"Checking the loaded benchmark. For the one here, give ./{slug}.")
        return version


def _add_trial_arguments(parser: ArgumentParser, repeats: str) -> None:
    parser.add_argument(
        "--repeats", type=int, default=1, metavar="N", help=f"{repeats} (default: %(default)s)"
    )
    parser.add_argument(
        "--task", action="append", default=[], metavar="ID", help="only this task (repeatable)"
    )


@contextmanager
def _written_out(version: BenchmarkVersion) -> Iterator[Path]:
    with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
        for task in version.tasks.all():
            write_case(task, Path(folder, "cases"))
        yield Path(folder)


def _means_slug(name: str) -> bool:
    """Whether `name` means a loaded benchmark, which wins over a folder. This creates no site."""
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        if Path(name).exists():
            return False
        raise CommandError(
            f'There is no folder or archive "{name}", and no site in {settings.DATA_DIR}. '
            "Check the path, or set FULLPASS_DATA."
        )
    if not Path(name).exists():
        return True
    try:
        tables = connection.introspection.table_names()
        return Benchmark._meta.db_table in tables and Benchmark.objects.filter(slug=name).exists()
    except OperationalError as error:
        if not (advice := advice_on(error)):
            raise
        message = f"{advice}\nTo check the folder, give ./{name}."
        raise CommandError(message) from error
