"""`fullpass grade`: grade a run with no site."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import CommandError, CommandParser

from fullpass.management import base
from fullpass_client.terminal import stoppable
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.grades.scoring import report
from fullpass_formats.problems import Problem, ProblemList
from fullpass_formats.runs.harbor_jobs import runs_in
from fullpass_formats.runs.run_files import opened_run
from fullpass_formats.runs.run_folder import read_run, shapes_of
from grading.local.batch import select_tasks
from grading.local.local_run import grade_run
from grading.local.run_summary import summarise
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count


class Command(base.ReportingCommand):
    help = "Grade a run against a benchmark, with no site."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("benchmark", type=Path, help="a benchmark folder or archive")
        parser.add_argument(
            "run", type=Path, help="a run folder, archive, patch, predictions file or Harbor job"
        )
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
        parser.add_argument(
            "--out", type=Path, metavar="DIR", help="keep journal.jsonl, cases.json and evidence/"
        )
        parser.add_argument(
            "--task", action="append", default=[], metavar="ID", help="only this task (repeatable)"
        )
        parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")
        parser.add_argument(
            "--jobs",
            type=int,
            default=min(4, core_count()),
            metavar="N",
            help="tasks to grade at once (default: %(default)s)",
        )
        parser.add_argument(
            "--no-sandbox", action="store_true", help="run the apps unconfined, if you trust them"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["jobs"] < 1:
            raise CommandError("--jobs must be 1 or more.")
        with stoppable("Stopped, so there is no score."):
            self.stdout.write(self._grade(options))

    def _grade(self, options: dict[str, Any]) -> str:
        grading = GradingOptions.from_environment()
        if options["no_sandbox"]:
            grading = replace(grading, sandbox=False)
        with ExitStack() as stack:
            benchmark = read_benchmark(stack.enter_context(opened_benchmark(options["benchmark"])))
            tasks = select_tasks(benchmark.tasks, options["task"])
            task_ids, bad_entries = [task.id for task in benchmark.tasks], list[Problem]()
            source, *others = stack.enter_context(runs_in(options["run"], task_ids, self._warn))
            if others:
                raise CommandError(
                    f"This job holds {1 + len(others)} runs. Write them out with "
                    "`fullpass harbor collect`, and grade each."
                )
            archive = opened_run(
                source,
                on_warning=self._warn,
                on_bad_entry=bad_entries.append,
                exact=any(task.harbor for task in benchmark.tasks),
            )
            folder, missing_as_zero = stack.enter_context(archive), options["missing"] == "zero"
            is_part = len(tasks) < len(task_ids)
            # A run need not have the tasks that were not asked for.
            partial, shapes = missing_as_zero or is_part, shapes_of(benchmark.tasks)
            is_subset = (benchmark.subset_of or 0) > len(task_ids)
            run = read_run(
                folder,
                task_ids,
                partial,
                bad_entries=bad_entries,
                shape_of=shapes,
                is_subset=is_subset,
            )
            if is_part:
                problems = ProblemList()
                TaskIds([task.id for task in tasks]).missing(run.apps, missing_as_zero, problems)
                problems.refuse_if_any()
                self.stderr.write(f"The figures cover {len(tasks)} of the {len(task_ids)} tasks.")
            for warning in (*benchmark.warnings, *run.warnings):
                self._warn(warning)
            out = options["out"] or Path(stack.enter_context(TemporaryDirectory()))
            grades = grade_run(tasks, run, out, grading, options["jobs"], self.stderr.write)
            if not options["json"]:
                graded = {grade.task_id for grade in grades}
                tasks = [task for task in tasks if task.id in graded]
                return summarise(tasks, grades, run.manifest, out)
        return json.dumps(report({grade.task_id: grade for grade in grades}), indent=2)

    def _warn(self, warning: Problem) -> None:
        self.stderr.write(f"Warning: {warning}")
