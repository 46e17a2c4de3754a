"""`fullpass compare`: the paired test between two sets of result files, with no site."""

import json
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from fullpass.management import base
from fullpass_client.arguments import add_reading_arguments
from fullpass_formats.control_characters import one_line
from fullpass_formats.importers.importer import some_of
from fullpass_formats.importers.tables.columns import choices_in
from fullpass_formats.importers.task_lists import ids_in_task_folder
from fullpass_formats.problems import InvalidInput
from leaderboard.analysis.result_files import FileComparison, Side, compare_files
from leaderboard.benchmarks.task_lists import ids_in_file
from leaderboard.statistics.paired import SIGNIFICANCE, Difference

REGRESSION, BAD_INPUT = 1, 2
_METRICS = {"full_pass": "Full-task completion", "strict": "Criterion coverage"}
_TASKS_NAMED = 10


class Command(base.ReportingCommand):
    help = "Test whether one set of result files is better or worse than another. Needs no site."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("base", type=Path, metavar="BASE", help="results in any import format")
        parser.add_argument("new", type=Path, metavar="NEW", help="results for the same tasks")
        parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
        parser.add_argument(
            "--fail-on-regression",
            action="store_true",
            help="exit with 1 if NEW is measurably worse (bad input always exits with 2)",
        )
        parser.add_argument(
            "--tasks", type=Path, metavar="PATH", help="the benchmark's task list or data file"
        )
        parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")
        add_reading_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            tasks = _task_list(options["tasks"]) if options["tasks"] else None
            as_zero, choices = options["missing"] == "zero", choices_in(options)
            found = compare_files(options["base"], options["new"], tasks, as_zero, choices)
        except (InvalidInput, OSError) as error:
            raise CommandError(str(error), returncode=BAD_INPUT) from error
        for warning in found.warnings:
            self.stderr.write(f"Warning: {warning}")
        self.stdout.write(_as_json(found) if options["json"] else _as_text(found))
        if options["fail_on_regression"] and found.rests_on_errors:
            message = "An outage cannot be told from a regression. Run the errored tasks again."
            raise CommandError(message, returncode=BAD_INPUT)
        if options["fail_on_regression"] and found.regressions:
            raise CommandError("NEW is measurably worse than BASE.", returncode=REGRESSION)


def _task_list(path: Path) -> list[str]:
    return (ids_in_task_folder(path) if path.is_dir() else None) or ids_in_file(path)


def _as_json(found: FileComparison) -> str:
    def side(one: Side) -> dict[str, Any]:
        return {
            "format": one.format,
            "agent": str(one.claim) or None,
            "runs": one.runs,
            "full_pass": one.completion,
            "strict": one.coverage,
            "errored_tasks": sum(one.errored),
        }

    def gap(one: Difference | None) -> dict[str, Any] | None:
        names = {"a_only": "won", "b_only": "lost"}
        return {names.get(key, key): value for key, value in asdict(one).items()} if one else None

    report = {
        "tasks": len(found.tasks),
        "base": side(found.base),
        "new": side(found.new),
        "full_pass": gap(found.full_pass),
        "strict": gap(found.strict),
        "regression": bool(found.regressions),
        "rests_on_errors": found.rests_on_errors,
        "won": found.tasks_that(1),
        "lost": found.tasks_that(-1),
        "warnings": [warning.as_json() for warning in found.warnings],
    }
    return json.dumps(report, indent=2)


def _as_text(found: FileComparison) -> str:
    lines = [f"{len(found.tasks):,} tasks."]
    for name, side in (("BASE", found.base), ("NEW", found.new)):
        runs = f"mean of {side.runs} runs" if side.runs > 1 else ""
        coverage = "not reported" if side.coverage is None else f"{side.coverage:.2f}%"
        about = ", ".join(filter(None, (side.format, str(side.claim), runs)))
        lines.append(f"{name:4}  completion {side.completion:.2f}%, coverage {coverage} ({about})")
    lines.append("")
    for metric, gap in (("full_pass", found.full_pass), ("strict", found.strict)):
        lines.append(f"{_METRICS[metric]}: {_finding(gap) if gap else 'not reported by both.'}")
    if found.rests_on_errors:
        lines.append("NEW is not measurably worse on the tasks that did not error.")
    for name, sign in (("Won", 1), ("Lost", -1)):
        if tasks := found.tasks_that(sign):
            lines.append(f"{name}: {some_of(tasks, _TASKS_NAMED)}")
    return "\n".join(line and one_line(line) for line in lines)


def _finding(gap: Difference) -> str:
    verdict = "no measurable difference"
    if gap.p_value < SIGNIFICANCE:
        verdict = f"NEW is measurably {'better' if gap.difference > 0 else 'worse'}"
    low, high = gap.interval
    test = "exact McNemar" if gap.test == "mcnemar" else "sign-flip test"
    return (
        f"{verdict}. {gap.difference:+.2f} points (95% interval {low:+.2f} to {high:+.2f}); "
        f"{gap.a_only} won, {gap.b_only} lost; {test} p = {gap.p_value:.3g}."
    )
