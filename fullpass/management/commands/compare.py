"""`fullpass compare`: whether one set of results is worse than another, with no site."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import CommandError, call_command

from fullpass.management import base
from fullpass_client.arguments import add_reading_arguments
from fullpass_formats.importers.tables.columns import choices_in
from fullpass_formats.importers.task_lists import ids_in_file, ids_in_task_folder
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_layout import MANIFEST
from leaderboard.analysis import file_reports
from leaderboard.analysis.result_files import FileComparison, compare_files

REGRESSION, BAD_INPUT = 1, 2
_RESULT_ENDINGS = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".xml", ".eval")


class Command(base.ReportingCommand):
    help = "Test whether one set of result files is better or worse than another. Needs no site."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("base", type=Path, metavar="BASE", help="one agent's results, in any import format")
        add("new", type=Path, metavar="NEW", help="results for the same tasks")
        add(
            "--fail-on-regression",
            action="store_true",
            help="exit with 1 if NEW is measurably worse on these tasks, and 2 if none can tell",
        )
        add("--max-drop", type=float, metavar="POINTS", help="also fail if NEW is lower by more")
        output = parser.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true", help="print the comparison as JSON")
        output.add_argument("--markdown", action="store_true", help="print it for a pull request")
        add("--link", default="", metavar="URL", help="where a lost task leads, with {task} in it")
        add("--benchmark", type=Path, metavar="PATH", help="grade runs that have no results yet")
        add("--tasks", type=Path, metavar="PATH", help="the benchmark's task list or data file")
        add("--missing", choices=["zero"], help="count missing tasks as zero")
        add_reading_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            # Only a regression may exit with 1, so every other failure gets the other status.
            with base.reporting_failures():
                found = self._compare(options)
        except (CommandError, OSError) as error:
            raise CommandError(str(error), returncode=BAD_INPUT) from error
        for warning in found.warnings:
            self.stderr.write(f"Warning: {warning}")
        if options["markdown"]:
            self.stdout.write(file_reports.as_markdown(found, options["link"]))
        else:
            write = file_reports.as_json if options["json"] else file_reports.as_text
            self.stdout.write(write(found))
        if not options["fail_on_regression"] and options["max_drop"] is None:
            return
        if found.gate.fails:
            raise CommandError(file_reports.answer(found), returncode=REGRESSION)
        if found.rests_on_errors or found.gate.is_too_small:
            raise CommandError(file_reports.answer(found), returncode=BAD_INPUT)

    def _compare(self, options: dict[str, Any]) -> FileComparison:
        if (max_drop := options["max_drop"]) is not None and not 0 <= max_drop <= 100:
            raise CommandError("--max-drop takes points, from 0 to 100.")
        if options["link"] and "{task}" not in options["link"]:
            raise CommandError("--link needs {task} where the task's id goes.")
        tasks = _task_list(options["tasks"]) if options["tasks"] else None
        as_zero, choices = options["missing"] == "zero", choices_in(options)
        with self._graded("base", options) as before, self._graded("new", options) as after:
            return compare_files(before, after, tasks, as_zero, choices, max_drop)

    @contextmanager
    def _graded(self, side: str, options: dict[str, Any]) -> Iterator[Path]:
        if not _awaits_grading(path := options[side]):
            yield path
            return
        if not options["benchmark"]:
            message = (
                "This is an agent's work, which has no results yet. Add --benchmark PATH to grade "
                "it now, or give the folder that `fullpass grade --out` writes."
            )
            raise InvalidInput.because("not_graded", message, side.upper())
        with TemporaryDirectory(prefix="fullpass-compare-") as out:
            flags = {"out": Path(out), "missing": options["missing"], "stdout": StringIO()}
            call_command("grade", options["benchmark"], path, **flags)
            yield Path(out)


def _awaits_grading(path: Path) -> bool:
    """Whether it is a run, or a folder of runs, as `solve` and `harbor collect` write them."""
    manifests = [*path.glob(MANIFEST)] or [*path.glob(f"*/{MANIFEST}")]
    beside = (file for manifest in manifests for file in manifest.parent.iterdir())
    has_results = any(f.name != MANIFEST and f.suffix in _RESULT_ENDINGS for f in beside)
    return bool(manifests) and not has_results


def _task_list(path: Path) -> list[str]:
    return (ids_in_task_folder(path) if path.is_dir() else None) or ids_in_file(path)
