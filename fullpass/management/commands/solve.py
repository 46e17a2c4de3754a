"""`fullpass solve`: run a harness on each task of a benchmark."""

import re
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from authoring.gateway.spending import MemoryLedger, dollars, price
from authoring.open_tasks import OpenBenchmark, read_open_tasks
from authoring.progress import Progress
from authoring.solve.agent import SolveOptions
from authoring.solve.harnesses import ADAPTERS, COMMAND
from authoring.solve.output import locked
from authoring.solve.planning import Study, plan_runs
from authoring.solve.solving import solve, unfinished
from authoring.solve.turns import Terms
from fullpass.management import base
from fullpass_client.terminal import stoppable
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_layout import TURNS
from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES
from fullpass_formats.runs.turns import MOST_FOLLOW_UPS, Feedback
from grading.doctor import require_sandbox
from grading.local.batch import select_tasks
from grading.options import GradingOptions
from grading.pipeline import require_judge
from leaderboard.names.aliases import alias_keys

_RESUME = "The same command resumes, and keeps the finished tasks."


class Command(base.ReportingCommand):
    help = "Run a harness on each task of a benchmark, and keep the result as a run."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("benchmark", type=Path, help="a benchmark folder or archive")
        add(
            "--harness",
            action="append",
            required=True,
            choices=[*ADAPTERS, COMMAND],
            help="the program that runs the agent (repeatable)",
        )
        add("--model", action="append", required=True, help="runs in each harness (repeatable)")
        add("--out", type=Path, required=True, metavar="DIR", help="the run, or a folder of runs")
        add(
            "--task",
            action="append",
            default=[],
            metavar="ID",
            help="run, or rerun, only this task (repeatable)",
        )
        add("--follow-ups", type=int, default=0, metavar="N", help="more turns if unfinished")
        add("--repeats", type=int, default=1, metavar="N", help="runs of each model and harness")
        add("--jobs", type=int, default=4, metavar="N", help="tasks at once (default: 4)")
        add("--base-url", default="", metavar="URL", help="the address of the model's API")
        add("--key", metavar="NAME", help="the variable that holds its key, if not the usual one")
        add("--budget", type=dollars, metavar="USD", help="the most that this command may spend")
        add(
            "--price",
            type=price,
            metavar="IN,OUT[,READ,WRITE]",
            help="US dollars for a million tokens of input, output, cache reads and cache "
            "writes (default: the list price)",
        )
        add("--effort", default="", help="the reasoning effort (default: each harness's own)")
        add("--context-tokens", type=int, metavar="N", help="the model's context window")
        add("--command", default="", help="a shell command; the request is its standard input")
        add("--name", default="", help="the command's name as a harness (default: command)")
        add("--harness-version", default="", metavar="V", help="its version (default: unversioned)")
        add("--mode", choices=MODES, help="how it uses its model (default: not stated)")
        for flag, kind, value, purpose in (
            ("--read", Path, "PATH", "a file or folder that the harness may read"),
            ("--env", str, "NAME", "a variable to pass on"),
            (
                "--allow-host",
                str,
                "HOST[:PORT]",
                "another host that it may reach, by default on port 443",
            ),
            ("--allow-field", str, "NAME", "another request field for the gateway to pass on"),
        ):
            add(
                flag,
                type=kind,
                action="append",
                default=[],
                metavar=value,
                help=f"{purpose} (repeatable)",
            )
        add("--no-sandbox", action="store_true", help="run it unconfined, criteria in its reach")

    def handle(self, *args: Any, **options: Any) -> None:
        if min(options["jobs"], options["repeats"]) < 1:
            raise CommandError("--jobs and --repeats must be 1 or more.")
        if not 0 <= options["follow_ups"] <= MOST_FOLLOW_UPS:
            raise CommandError(f"--follow-ups must be from 0 to {MOST_FOLLOW_UPS}.")
        if not re.fullmatch(rf"[\w-]{{0,{EFFORT_LENGTH}}}", options["effort"].strip()):
            raise CommandError("--effort takes one word, such as low or high.")
        if options["context_tokens"] is not None and options["context_tokens"] < 1000:
            raise CommandError("--context-tokens must be 1000 or more.")
        if not all(map(str.strip, options["model"])):
            raise CommandError("--model needs a name.")
        _require_distinct(options["model"])
        if options["price"] and len(set(options["model"])) > 1:
            raise CommandError("--price is one model's. Solve with each in a call of its own.")
        if COMMAND in options["harness"] and not options["command"].strip():
            raise CommandError("--harness command needs --command '...'.")
        own = any(options[key] for key in ("command", "name", "harness_version", "mode"))
        if own and COMMAND not in options["harness"]:
            raise CommandError(
                "--command, --name, --harness-version and --mode need --harness command."
            )
        with stoppable(f"Stopped. {_RESUME}"):
            self._solve(options)

    def _solve(self, options: dict[str, Any]) -> None:
        machine = replace(GradingOptions.from_environment(), sandbox=not options["no_sandbox"])
        require_sandbox(machine)
        asked = SolveOptions(
            npm_registry=machine.npm_registry,
            command=options["command"],
            name=options["name"],
            harness_version=options["harness_version"],
            mode=options["mode"] or "",
            effort=options["effort"].strip().casefold(),
            context_tokens=options["context_tokens"],
            base_url=options["base_url"],
            read=options["read"],
            variables=options["env"],
            hosts=options["allow_host"],
            sandbox=machine.sandbox,
            key_variable=options["key"],
            price=options["price"],
            more_fields=options["allow_field"],
            ledger=(ledger := MemoryLedger(options["budget"])),
        )
        harnesses, models = (list(dict.fromkeys(options[key])) for key in ("harness", "model"))
        progress = Progress(sys.stderr)
        with opened_benchmark(options["benchmark"]) as folder:
            whole, terms = _read(folder, options["follow_ups"])
            study = Study(harnesses, models, options["repeats"], options["out"], terms)
            benchmark = replace(whole, tasks=tuple(select_tasks(whole.tasks, options["task"])))
            for task in benchmark.tasks if terms.follow_ups else ():
                require_judge(task, machine)
            if study.out.resolve().is_relative_to(benchmark.tasks[0].folder.parent.resolve()):
                raise CommandError("--out is among the benchmark's tasks. Use another folder.")
            with locked(study.out):
                runs = plan_runs(study, whole, options["benchmark"], asked, progress.say)
                solve(runs, benchmark, options["jobs"], machine, progress, bool(options["task"]))
        if ledger.spent:
            progress.say(f"Calls to the model cost up to ${ledger.spent:,.2f}.")
        for run in runs:
            if not unfinished([run], benchmark):
                self.stdout.write(str(run.output.folder))
        if left := unfinished(runs, benchmark):
            total = len(runs) * len(benchmark.tasks)
            raise CommandError(f"Unfinished tasks: {len(left)} of {total}. {_RESUME}")


def _read(folder: Path, follow_ups: int) -> tuple[OpenBenchmark, Terms]:
    """Only follow-ups need the criteria, since they come of grading."""
    if not follow_ups:
        return read_open_tasks(folder), Terms()
    try:
        found = read_benchmark(folder)
    except InvalidInput as refusal:
        why = Problem("needs_criteria", "--follow-ups grades each turn, so it needs the criteria.")
        raise InvalidInput([why, *refusal.problems]) from None
    if any(folded(task.id) == TURNS for task in found.tasks):
        raise CommandError(
            f'A run keeps its follow-ups in "{TURNS}". Rename the task of that name.'
        )
    is_scripted = any(task.follow_ups for task in found.tasks)
    feedback = Feedback.of(is_scripted=is_scripted, criteria_public=found.criteria_public)
    whole = OpenBenchmark(found.name, found.version, found.caps, found.tasks)
    return whole, Terms(follow_ups, feedback)


def _require_distinct(models: list[str]) -> None:
    """Refuse names that the site would merge.

    This is here because authoring may not import the site's rule for names.
    """
    for first, second in combinations(dict.fromkeys(models), 2):
        if alias_keys(first) & alias_keys(second):
            raise CommandError(
                f'A site would average "{first}" and "{second}" as one model, since it ignores a '
                "provider's prefix, case and spacing. Solve with each in a call of its own, and "
                "give each run a name that differs in more than that, with: "
                "fullpass submit --model NAME"
            )
