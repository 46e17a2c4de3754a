"""`fullpass harbor`: export a benchmark as Harbor tasks, and collect a job's runs."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from authoring.harbor import export_tasks, new_folder
from authoring.open_tasks import OpenBenchmark, read_open_tasks
from fullpass.management import base
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.problems import Problem
from fullpass_formats.runs.harbor_jobs import read_job, write_run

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
        task_ids = [task.id for task in benchmark.tasks]
        try:
            found = read_job(job, task_ids)
            places = {name: name if len(found.runs) > 1 else "" for name in found.runs}
            with new_folder(out) as draft:
                for name, attempts in found.runs.items():
                    if attempts:
                        write_run(attempts, draft / places[name])
        except PermissionError as error:
            message = f"{error}. A container's files may belong to root: make the job readable."
            raise CommandError(message) from error
        self._warn([*found.warnings, *found.left_out])
        for name, attempts in found.runs.items():
            folder = out / places[name]
            if not attempts:
                self.stderr.write(f"{folder} has no attempt, so it was not written.")
                continue
            self.stdout.write(f"{folder}: {len(attempts)} of {len(task_ids)} tasks")
            if missing := [task_id for task_id in task_ids if task_id not in attempts]:
                more = ", …" if len(missing) > _MISSING_NAMED else ""
                self.stderr.write(f"  Missing: {', '.join(missing[:_MISSING_NAMED])}{more}")
        if found.left_out or any(len(each) < len(task_ids) for each in found.runs.values()):
            raise CommandError(
                "Some trials are missing. Remove the folders of the skipped ones from the job, "
                "run `harbor job resume --plugin fullpass`, and collect again."
            )

    def _warn(self, warnings: Iterable[Problem]) -> None:
        for warning in warnings:
            self.stderr.write(f"Warning: {warning}")
