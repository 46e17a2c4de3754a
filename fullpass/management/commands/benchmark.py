"""`fullpass benchmark`."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from authoring.curate.drafts import approve
from fullpass.management.base import Command as BaseCommand
from fullpass.setup import prepare_site
from grading.archives import opened
from grading.benchmark_check import BenchmarkCheck, check_benchmark
from grading.benchmark_folder import read_benchmark
from grading.options import GradingOptions
from grading.problems import InvalidInput
from grading.scoring import report
from leaderboard import catalogue
from leaderboard.floors import keep_floor
from leaderboard.models import BenchmarkVersion
from submissions.judges import grader_for


class Command(BaseCommand):
    help = "Load a benchmark, check one, or approve its draft tasks."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="load a benchmark, or a new version of one")
        add.add_argument("path", type=Path, help="a folder, an archive, or a text file of task ids")
        add.add_argument("--slug", required=True, help="the benchmark's name in URLs")
        drafts = actions.add_parser("approve", help="approve draft tasks, so that they load")
        drafts.add_argument("folder", type=Path, metavar="DIR", help="the benchmark's folder")
        drafts.add_argument("ids", nargs="*", metavar="ID", help="tasks (default: every draft)")
        check = actions.add_parser("check", help="grade the untouched starting apps")
        check.add_argument(
            "benchmark", help="a folder or archive; or a loaded benchmark's slug, to keep the floor"
        )

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "add":
            self._add(options["path"], options["slug"])
        elif action == "approve":
            approved = approve(options["folder"], options["ids"])
            self.stdout.write(f"Drafts approved: {len(approved)}.")
        else:
            self._check(options["benchmark"])

    def _add(self, path: Path, slug: str) -> None:
        prepare_site()
        version = catalogue.add_benchmark(path, slug)
        url = version.benchmark.get_absolute_url()
        self.stdout.write(f"{version}: {version.tasks.count()} tasks, at {url}")

    def _check(self, name: str) -> None:
        options = GradingOptions.from_environment()
        if "/" in name or Path(name).exists():
            with opened(Path(name)) as folder:
                found = self._check_folder(folder, options)
        else:
            found = self._check_loaded(name, options)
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
        self.stdout.write("Every starting app builds and opens.")

    def _check_folder(self, folder: Path, options: GradingOptions) -> BenchmarkCheck:
        tasks = read_benchmark(folder).tasks
        return check_benchmark(tasks, options, settings.GRADING_SLOTS, self.stderr.write)

    def _check_loaded(self, slug: str, options: GradingOptions) -> BenchmarkCheck:
        prepare_site()
        version = catalogue.find_version(slug)
        if version.contents != BenchmarkVersion.Contents.APPS:
            raise CommandError(f"This site does not hold the starting apps of {version}.")
        with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
            for task in version.tasks.all():
                catalogue.write_case(task, Path(folder, "cases"))
            found = self._check_folder(Path(folder), options)
        if found.floor:
            keep_floor(version, grader_for(version, options.judging), found.floor)
        return found
