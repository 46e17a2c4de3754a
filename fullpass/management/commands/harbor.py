"""`fullpass harbor`: export a benchmark as Harbor tasks, and collect a job's runs."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from authoring.harbor.collect import collect_runs
from authoring.harbor.export import export_tasks
from authoring.open_tasks import OpenBenchmark, read_open_tasks
from fullpass.management import base
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.problems import Problem

_MISSING_NAMED = 10


class Command(base.ReportingCommand):
    help = "Export a benchmark as Harbor tasks, or collect a Harbor job's runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        export = actions.add_parser("export", help="write a Harbor task for each task")
        collect = actions.add_parser("collect", help="turn a finished job into run folders")
        collect.add_argument("job", type=Path, help="the job's folder")
        for action in (export, collect):
            action.add_argument("benchmark", type=Path, help="a benchmark folder or archive")
            action.add_argument(
                "--out", type=Path, required=True, metavar="DIR", help="a new or empty folder"
            )

    def handle(self, *, action: str, **options: Any) -> None:
        with opened_benchmark(options["benchmark"]) as folder:
            benchmark = read_open_tasks(folder)
            if action == "export":
                self._export(benchmark, options["out"])
            else:
                self._collect(options["job"], benchmark, options["out"])

    def _export(self, benchmark: OpenBenchmark, out: Path) -> None:
        self._warn(export_tasks(benchmark, out))
        self.stdout.write(f"{out}: {len(benchmark.tasks)} Harbor tasks")
        if turns := benchmark.caps.turns:
            self.stderr.write(
                f"A Harbor task cannot cap turns, and one that takes over {turns} scores zero. "
                f"Give the agent the cap, as in --agent-kwarg max_turns={turns} for Claude Code."
            )

    def _collect(self, job: Path, benchmark: OpenBenchmark, out: Path) -> None:
        try:
            collection = collect_runs(job, benchmark, out)
        except PermissionError as error:
            message = f"{error}. A container's files may belong to root: make the job readable."
            raise CommandError(message) from error
        self._warn([*collection.warnings, *collection.left_out])
        for run in collection.runs:
            if not run.tasks:
                self.stderr.write(f"{run.folder} has no attempt, so it was not written.")
                continue
            self.stdout.write(f"{run.folder}: {len(run.tasks)} of {len(benchmark.tasks)} tasks")
            if run.missing:
                more = ", …" if len(run.missing) > _MISSING_NAMED else ""
                self.stderr.write(f"  Missing: {', '.join(run.missing[:_MISSING_NAMED])}{more}")
        if collection.left_out or any(run.missing for run in collection.runs):
            raise CommandError(
                "Some trials are missing. Remove the folders of the skipped ones from the job, "
                "run `harbor job resume`, and collect again."
            )

    def _warn(self, warnings: Iterable[Problem]) -> None:
        for warning in warnings:
            self.stderr.write(f"Warning: {warning}")
