"""How fast runs are graded: `python -m perf.grading vite|queue|slots|judge [--tasks N]`.

Each measures both of its sides, and fails unless they give the same verdicts. CPU use is the whole
machine's, so run it on an idle one.
"""

import argparse
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from grading.process.cpu_slots import core_count
from perf.grading_tasks import judged_tasks, starter_tasks, vite_tasks
from perf.report import Result, report
from tests.judge_scripts import answer, criteria, finding, observed, role
from tests.live import FINISHED, Site
from tests.scripted_model import call, scripted_model
from tests.services import wait_for

# Each task's verdicts after refutation.
Verdicts = dict[str, list[str]]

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


@dataclass(frozen=True)
class Timing:
    verdicts: Verdicts
    seconds: float
    cpu_seconds: float

    @property
    def throughput(self) -> float:
        return len(self.verdicts) / self.seconds

    def __str__(self) -> str:
        busy = f"{self.cpu_seconds / self.seconds:.2f} cores busy"
        return f"{len(self.verdicts)} tasks in {self.seconds:.1f} s, {busy}"


def _cpu_seconds() -> float:
    user, nice, system, _, _, *interrupts = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, *interrupts))) / os.sysconf("SC_CLK_TCK")


def timed(work: Callable[[], Verdicts]) -> Timing:
    start, cpu = time.perf_counter(), _cpu_seconds()
    verdicts = work()
    timing = Timing(verdicts, time.perf_counter() - start, _cpu_seconds() - cpu)
    print(timing, file=sys.stderr)
    return timing


def require_alike(one: Timing, other: Timing) -> None:
    """`one` may have only some of the other's tasks."""
    if not one.verdicts or any(other.verdicts.get(t) != v for t, v in one.verdicts.items()):
        raise SystemExit(f"The verdicts differ:\n{one.verdicts}\n{other.verdicts}")
    if not any("PASS" in verdicts for verdicts in one.verdicts.values()):
        raise SystemExit(f"Nothing passed, so the apps cannot have run:\n{one.verdicts}")


def _mean(one: Timing, other: Timing) -> Timing:
    require_alike(one, other)
    seconds, cpu_seconds = one.seconds + other.seconds, one.cpu_seconds + other.cpu_seconds
    return Timing(one.verdicts, seconds / 2, cpu_seconds / 2)


def _site(folder: Path, **variables: str) -> Site:
    """With a database, a broker and a cache of its own, whatever the caller has set."""
    folder.mkdir()
    own = {"FULLPASS_CACHE": str(folder / "cache"), "DATABASE_URL": "", "REDIS_URL": ""}
    defaults = {"FULLPASS_JUDGE_MODEL": "", "FULLPASS_BUILD_CACHE_MIB": ""}
    site: Site = Site.at(folder, **own | defaults | variables)
    return site


def by_command(site: Site, benchmark: Path, run: Path, jobs: int) -> Timing:
    def grade() -> Verdicts:
        site.run("grade", benchmark, run, f"--jobs={jobs}", "--out=out")
        lines = (site.folder / "out/journal.jsonl").read_text().splitlines()
        results = [json.loads(line)["value"] for line in lines]
        return {r["uuid"]: [each["verdict"] for each in r["requirements"]] for r in results}

    return timed(grade)


def by_upload(folder: Path, benchmark: Path, run: Path, slots: int, **variables: str) -> Timing:
    """From the upload's first byte until the run is on the board, on a site that has started."""
    site = _site(folder, FULLPASS_GRADING_SLOTS=str(slots), **variables)
    site.run("benchmark", "add", benchmark, "--slug=measured")
    archive = Path(shutil.make_archive(str(folder / "run"), "zip", run))
    tags = {"model": "Example: complete", "harness": "Example harness", "harness_version": "1"}
    form = {"benchmark": "measured", "publish": "true", **tags}

    def upload() -> Verdicts:
        sent = api.post("runs/", data=form, files={"archive": archive.read_bytes()})
        address = f"runs/{sent.raise_for_status().json()['id']}/"
        while (state := api.get(address).raise_for_status().json())["status"] not in FINISHED:
            if "Traceback" in site.log:
                raise SystemExit(site.log)
            time.sleep(0.5)
        board = api.get("benchmarks/measured/leaderboard/").json()["results"]
        # A scripted judge's verdicts are never published, so its run ends at being graded.
        if state["status"] != "graded" or not (board or "FULLPASS_JUDGE_MODEL" in variables):
            raise SystemExit(f"The run was not ranked: {state}")
        tasks = api.get(f"{address}tasks/").json()["results"]
        return {task["task"]: [each["verdict"] for each in task["criteria"]] for task in tasks}

    with site.api(site.token()) as api, site.serving("--empty"):
        _wait_until_quiet()
        return timed(upload)


def _wait_until_quiet() -> None:
    """The workers start after the site has said that it is up."""
    give_up = time.monotonic() + 10

    def quiet() -> bool:
        before = _cpu_seconds()
        time.sleep(0.5)
        return _cpu_seconds() - before < 0.15 or time.monotonic() > give_up

    wait_for(quiet)


def vite(folder: Path, tasks: int = 12) -> Result:
    benchmark, first, second = vite_tasks(folder, tasks)
    site = _site(folder / "cached")
    by_command(site, benchmark, first, core_count())
    cached = by_command(site, benchmark, second, core_count())
    plain = by_command(_site(folder / "plain", FULLPASS_BUILD_CACHE_MIB="0"), benchmark, second, 1)
    require_alike(plain, cached)
    work = "A second Vite and React run, against no caches and one task at a time"
    return Result(work, str(cached), str(plain), plain.seconds / cached.seconds, at_least=3)


def queue(folder: Path, tasks: int = 12) -> Result:
    benchmark, run = starter_tasks(folder, tasks)
    # Each side twice, in mirrored order, since the machine's speed drifts by more than the gap.
    first = by_command(_site(folder / "first"), benchmark, run, core_count())
    uploads = [by_upload(folder / name, benchmark, run, core_count()) for name in ("a", "b")]
    last = by_command(_site(folder / "last"), benchmark, run, core_count())
    direct, queued = _mean(first, last), _mean(*uploads)
    require_alike(direct, queued)
    work = "Upload to ranked, against `fullpass grade`"
    return Result(work, str(queued), str(direct), queued.seconds / direct.seconds, at_most=1.2)


def slots(folder: Path, tasks: int = 12) -> Result:
    benchmark, run = starter_tasks(folder, tasks)
    one, two = (by_upload(folder / f"site-{count}", benchmark, run, count) for count in (1, 2))
    require_alike(one, two)
    ratio = two.throughput / one.throughput
    return Result("Two slots, against one", str(two), str(one), ratio, at_least=1.6)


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


def main() -> int:
    measures = {measure.__name__: measure for measure in (vite, queue, slots, judge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--tasks", type=int, choices=range(1, 49), metavar="N", help="1 to 48")
    arguments = parser.parse_args()
    size = [arguments.tasks] if arguments.tasks else []
    with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
        return report([measures[arguments.measure](Path(folder), *size)])


if __name__ == "__main__":
    sys.exit(main())
