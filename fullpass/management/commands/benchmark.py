"""`fullpass benchmark`."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import OperationalError, connection

from authoring.curate.drafts import approve
from fullpass.management.base import Command as BaseCommand
from fullpass.startup.migrate import prepare_site
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.archives import opened
from fullpass_formats.grades.scoring import report
from fullpass_formats.problems import InvalidInput
from grading.local.benchmark_check import BenchmarkCheck, check_benchmark
from grading.options import GradingOptions
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.floors import keep_floor
from leaderboard.models import Benchmark, BenchmarkVersion
from submissions.jobs.judges import grader_for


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
            "benchmark", help="a loaded benchmark's slug, to keep the floor; or a folder or archive"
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
        version = loading.add_benchmark(path, slug)
        url = version.benchmark.get_absolute_url()
        self.stdout.write(f"{version}: {version.tasks.count()} tasks, at {url}")

    def _check(self, name: str) -> None:
        options = GradingOptions.from_environment()
        if "/" not in name and _means_slug(name):
            found = self._check_loaded(name, options)
        else:
            with opened(Path(name)) as folder:
                found = self._check_folder(folder, options)
            self.stderr.write(
                "No floor was kept, as this is a folder or archive. To keep one, load it with "
                "`fullpass benchmark add` and check its slug."
            )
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
        version = loading.find_version(slug)
        if version.contents != BenchmarkVersion.Contents.APPS:
            raise CommandError(f"This site does not hold the starting apps of {version}.")
        if Path(slug).exists():
            self.stderr.write(f"Checking the loaded benchmark. For the one here, give ./{slug}.")
        with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
            for task in version.tasks.all():
                loading.write_case(task, Path(folder, "cases"))
            found = self._check_folder(Path(folder), options)
        if found.floor:
            keep_floor(version, grader_for(version, options), found.floor)
            self.stderr.write(f"The floor was kept for {version}.")
        else:
            self.stderr.write("No floor was kept, as none was measured.")
        return found


def _means_slug(name: str) -> bool:
    """A loaded benchmark wins over a folder of its name. Asking must not create a site."""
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
        message = f"The database does not answer: {error}\nTo check the folder, give ./{name}."
        raise CommandError(message) from error
