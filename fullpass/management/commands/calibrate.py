"""`fullpass calibrate`: measure a model judge against the starter benchmark's checks."""

from typing import Any

from django.core.management import CommandError, CommandParser

from fullpass.management import base
from fullpass_client.terminal import stoppable
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.runs.run_folder import read_run
from grading.local.calibration import calibrate, report_on
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count
from submissions.examples import EXAMPLE_RUNS, starter_folder


class Command(base.ReportingCommand):
    help = "Measure the model judge against the starter benchmark's checks."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--tasks", nargs="+", metavar="ID", help="task ids (default: all)")
        parser.add_argument(
            "--runs",
            nargs="+",
            choices=EXAMPLE_RUNS,
            default=EXAMPLE_RUNS,
            metavar="NAME",
            help="example runs: %(choices)s (default: all)",
        )
        parser.add_argument(
            "--repeats", type=int, default=1, metavar="N", help="times to judge each app"
        )
        parser.add_argument(
            "--jobs",
            type=int,
            default=min(4, core_count()),
            metavar="N",
            help="apps to grade at once (default: %(default)s)",
        )
        parser.add_argument("--json", action="store_true", help="print the report as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        for count in ("repeats", "jobs"):
            if options[count] < 1:
                raise CommandError(f"--{count} must be 1 or more.")
        with stoppable("Stopped, so there is no report."):
            self.stdout.write(self._calibrate(options))

    def _calibrate(self, options: dict[str, Any]) -> str:
        tasks = {task.id: task for task in read_benchmark(starter_folder()).tasks}
        chosen = dict.fromkeys(options["tasks"] or tasks)
        if unknown := [name for name in chosen if name not in tasks]:
            raise CommandError(f"No task {', '.join(unknown)}. Choose from {', '.join(tasks)}.")
        folder = starter_folder().parent / "runs"
        calibration = calibrate(
            [tasks[name] for name in chosen],
            {name: read_run(folder / name, list(tasks)) for name in options["runs"]},
            GradingOptions.from_environment(),
            repeats=options["repeats"],
            jobs=options["jobs"],
            say=self.stderr.write,
        )
        report = report_on(calibration)
        return report.model_dump_json(indent=2) if options["json"] else str(report)
