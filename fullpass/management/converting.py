"""The arguments and the output of `fullpass benchmark convert`."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from authoring.convert.conversion import convert
from authoring.convert.converter import Request
from authoring.convert.output import LOGS_FOLDER, RECORD_FILE
from authoring.solve.progress import Progress
from fullpass_client.exits import stoppable
from fullpass_formats.benchmarks.benchmark_folder import read_task_ids
from fullpass_formats.control_characters import one_line
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count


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
