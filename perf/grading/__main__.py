"""How fast runs are graded: `python -m perf.grading NAME`.

Each measures both of its sides, and fails unless they give the same verdicts. CPU use is the whole
machine's, so run it on an idle one.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from grading.sandbox.monitor import core_count
from perf.grading.against_release import convert, start
from perf.grading.harbor import harbor
from perf.grading.runners import checks, suite
from perf.grading.runs import by_command, by_upload, mirrored, new_site, require_alike
from perf.grading.sharing import cold
from perf.grading.tasks import judged_tasks, starter_tasks
from perf.support.report import Result, report
from tests.judge_scripts import answer, criteria, finding, observed, role
from tests.scripted_model import call, scripted_model

CALL_SECONDS = 2
# One call for each step, and one for the answer: 14 calls a task.
STEPS = {
    "judge": [
        call("list_files"),
        call("read_file", path="index.html"),
        call("snapshot"),
        call("click", target="button"),
        call("screenshot"),
        call("computed_style", target="output", properties=["color"]),
        call("reload"),
    ],
    "refuter": [
        call("diff"),
        call("search", text="output"),
        call("click", target="button"),
        call("click", target="button"),
        call("screenshot"),
    ],
}


def queue(folder: Path, tasks: int = 12) -> Result:
    benchmark, run = starter_tasks(folder, tasks)
    direct, queued = mirrored(
        lambda turn: by_command(new_site(folder / f"command-{turn}"), benchmark, run, core_count()),
        lambda turn: by_upload(folder / f"upload-{turn}", benchmark, run, core_count()),
    )
    require_alike(direct, queued)
    work = "Upload to ranked, against `fullpass grade`"
    return Result(work, str(queued), str(direct), queued.seconds / direct.seconds, at_most=1.2)


def slots(folder: Path, tasks: int = 12) -> Result:
    benchmark, run = starter_tasks(folder, tasks)
    one, two = (by_upload(folder / f"site-{count}", benchmark, run, count) for count in (1, 2))
    require_alike(one, two)
    work = f"Share of two cores that two slots keep busy ({one.seconds / two.seconds:.2f}x speed)"
    return Result(work, str(two), str(one), two.cpu_seconds / two.seconds / 2, at_least=0.9)


def changed(folder: Path, tasks: int = 12) -> Result:
    benchmark, run = starter_tasks(folder, tasks)
    site = new_site(folder / "site", FULLPASS_REUSE_RESULTS="1")
    first = by_command(site, benchmark, run, core_count())
    app = min(path for path in run.iterdir() if path.is_dir())
    (app / "notes.txt").write_text("A change that leaves the verdicts as they are.")
    second = by_command(site, benchmark, run, core_count())
    require_alike(first, second)
    work = f"A run with one task of {tasks} changed, against its first grading"
    return Result(work, str(second), str(first), second.seconds / first.seconds, at_most=0.2)


def _slow_judge(request: Any) -> Any:
    time.sleep(CALL_SECONDS)
    if request.turn < len(steps := STEPS[role(request)]):
        return steps[request.turn]
    return answer(request, *(finding(k, "PASS", *observed(request)) for k in criteria(request)))


def judge(folder: Path, tasks: int = 16) -> Result:
    """The tasks are alike and one slot does them in turn, so it is given only the first."""
    few, all_tasks = judged_tasks(folder / "few", 1), judged_tasks(folder / "all", tasks)
    with scripted_model(_slow_judge) as model:
        one = by_upload(folder / "one", *few, 1, **model.environment())
        many = by_upload(folder / "many", *all_tasks, 16, **model.environment())
    require_alike(one, many)
    calls = len(model.requests) / (len(one.verdicts) + len(many.verdicts))
    work = f"16 slots, against one; a scripted judge, {calls:g} calls of {CALL_SECONDS} s a task"
    return Result(work, str(many), str(one), many.throughput / one.throughput, at_least=6)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    names = parser.add_subparsers(required=True)

    def add(measure: Callable[..., object], *paths: str, **how: Any) -> argparse.ArgumentParser:
        one = names.add_parser(measure.__name__, description=measure.__doc__)
        one.set_defaults(measure=measure)
        for name in paths:
            one.add_argument(name, type=lambda given: Path(given).absolute(), **how)
        return one

    for measure in (queue, slots, changed, judge):
        add(measure).add_argument("--tasks", type=int, default=argparse.SUPPRESS, metavar="N")
    add(checks)
    add(suite)
    add(start, "release")
    add(convert, "release").add_argument(
        "arguments", nargs=argparse.REMAINDER, help="for `benchmark convert`, with whole paths"
    )
    add(cold, "benchmark", "run", nargs="?")
    add(harbor, "program", "tasks", "job").add_argument("--count", type=int, default=60)
    return parser


def main() -> int:
    given = vars(_parser().parse_args())
    with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
        # Under root, a cache that the sandbox's user cannot reach is staged for each task.
        Path(folder).chmod(0o711)
        results = given.pop("measure")(Path(folder), **given)
    return report(results if isinstance(results, list) else [results])


if __name__ == "__main__":
    sys.exit(main())
