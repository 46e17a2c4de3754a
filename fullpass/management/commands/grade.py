"""`fullpass grade`: grade a run with no site."""

import json
from collections.abc import Sequence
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
from fullpass_formats.benchmarks.tasks import Benchmark, Task
from fullpass_formats.grades.scoring import report
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.harbor_jobs import runs_in
from fullpass_formats.runs.run_files import opened_run
from fullpass_formats.runs.run_folder import RunFolder, read_run, shapes_of, within
from grading.local.batch import select_tasks
from grading.local.local_run import GradedRun, grade_run
from grading.local.run_summary import short_line, summarise, summarise_turns
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count


class Command(base.ReportingCommand):
    help = "Grade a run against a benchmark, with no site."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("benchmark", type=Path, help="a benchmark folder or archive")
        parser.add_argument(
            "run", type=Path, help="a run, as a folder or a file, a folder of runs, or a Harbor job"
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
            task_ids = [task.id for task in benchmark.tasks]
            sources = stack.enter_context(runs_in(options["run"], task_ids, self._warn))
            if len(tasks) < len(task_ids):
                self.stderr.write(f"The figures cover {len(tasks)} of the {len(task_ids)} tasks.")
            for warning in benchmark.warnings:
                self._warn(warning)
            # Every run is read before any is graded. A lone run needs no name.
            runs, problems = dict[str, RunFolder](), ProblemList()
            for source in sources:
                name = source.name if len(sources) > 1 else ""
                try:
                    runs[name] = self._read(source, benchmark, tasks, options, stack)
                except InvalidInput as refusal:
                    problems.extend(within(name, refusal.problems))
            problems.refuse_if_any()
            out = options["out"] or Path(stack.enter_context(TemporaryDirectory()))
            texts, reports = [], []
            for name, run in runs.items():
                for warning in within(name, run.warnings):
                    self._warn(warning)
                say = self.stderr.write
                graded = grade_run(tasks, run, out / name, grading, options["jobs"], say)
                texts.append(_text(name, tasks, run, graded, out / name))
                tags = run.manifest.model_dump(include={"model", "harness", "harness_version"})
                reports.append(({"run": name, **tags} if name else {}) | _report(graded))
        if not options["json"]:
            return "\n\n\n".join(texts)
        return json.dumps({"runs": reports} if len(reports) > 1 else reports[0], indent=2)

    def _read(
        self,
        source: Path,
        benchmark: Benchmark,
        tasks: Sequence[Task],
        options: dict[str, Any],
        stack: ExitStack,
    ) -> RunFolder:
        task_ids, bad_entries = [task.id for task in benchmark.tasks], list[Problem]()
        archive = opened_run(
            source,
            on_warning=self._warn,
            on_bad_entry=bad_entries.append,
            exact=any(task.harbor for task in benchmark.tasks),
        )
        return read_run(
            stack.enter_context(archive),
            task_ids,
            options["missing"] == "zero",
            bad_entries=bad_entries,
            shape_of=shapes_of(benchmark.tasks),
            is_subset=(benchmark.subset_of or 0) > len(task_ids),
            # A run need not have the tasks that were not asked for.
            optional=set(task_ids) - {task.id for task in tasks},
        )

    def _warn(self, warning: Problem) -> None:
        self.stderr.write(f"Warning: {warning}")


def _text(name: str, tasks: Sequence[Task], run: RunFolder, graded: GradedRun, out: Path) -> str:
    counted = [task for task in tasks if task.id in graded.turns]
    parts = [
        name and f"Run {short_line(name)}",
        summarise(counted, graded.after_turn(1), run.manifest, out),
    ]
    return "\n\n".join(
        filter(None, [*parts, summarise_turns(graded.curve) if graded.curve else ""])
    )


def _report(graded: GradedRun) -> dict[str, Any]:
    def after(number: int) -> dict[str, Any]:
        return report({grade.task_id: grade for grade in graded.after_turn(number)})

    first = after(1)
    if curve := graded.curve:
        first["summary"]["turns"] = [after(n + 1)["summary"] for n in range(len(curve.turns))]
        first["follow_ups"] = curve.model_dump(mode="json", include={"feedback", "given", "broke"})
        first["follow_ups"]["added_cost"] = curve.turns[-1].added_cost
    return first
