"""Time the grading of a whole run, by `fullpass grade` or by a site."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.live import FINISHED, FULLPASS, Site
from tests.services import wait_for

# Each task's verdicts after refutation.
Verdicts = dict[str, list[str]]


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


def mirrored(one: Callable[[int], Timing], other: Callable[[int], Timing]) -> tuple[Timing, Timing]:
    """Each side's mean of two turns, in mirrored order, since a machine's speed drifts."""
    first, others, last = one(1), [other(1), other(2)], one(2)
    return _mean(first, last), _mean(*others)


def _mean(one: Timing, other: Timing) -> Timing:
    require_alike(one, other)
    seconds, cpu_seconds = one.seconds + other.seconds, one.cpu_seconds + other.cpu_seconds
    return Timing(one.verdicts, seconds / 2, cpu_seconds / 2)


def new_site(folder: Path, program: str = FULLPASS, **variables: str) -> Site:
    """With a database, a broker and a cache of its own, whatever the caller has set."""
    folder.mkdir()
    own = {"FULLPASS_CACHE": str(folder / "cache"), "DATABASE_URL": "", "REDIS_URL": ""}
    defaults = {"FULLPASS_JUDGE_MODEL": "", "FULLPASS_BUILD_CACHE_MIB": ""}
    defaults["FULLPASS_REUSE_RESULTS"] = "0"
    site: Site = Site.at(folder, program, **own | defaults | variables)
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
    site = new_site(folder, FULLPASS, FULLPASS_GRADING_SLOTS=str(slots), **variables)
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
            time.sleep(0.2)
        board = api.get("benchmarks/measured/leaderboard/").json()["results"]
        # A scripted judge's verdicts are never published, so its run ends at being graded.
        if state["status"] != "graded" or not (board or "FULLPASS_JUDGE_MODEL" in variables):
            raise SystemExit(f"The run was not ranked: {state}")
        return verdicts_of(api, state["id"])

    with site.api(site.token()) as api, site.serving("--empty"):
        _wait_until_quiet()
        return timed(upload)


def verdicts_of(api: httpx.Client, run_id: str) -> Verdicts:
    verdicts: Verdicts = {}
    address = f"runs/{run_id}/tasks/"
    while address:
        page = api.get(address).raise_for_status().json()
        verdicts |= {t["task"]: [c["verdict"] for c in t["criteria"]] for t in page["results"]}
        address = page.get("next")
    return verdicts


def _wait_until_quiet() -> None:
    """The workers start after the site has said that it is up."""
    give_up = time.monotonic() + 10

    def quiet() -> bool:
        before = _cpu_seconds()
        time.sleep(0.5)
        return _cpu_seconds() - before < 0.15 or time.monotonic() > give_up

    wait_for(quiet)
