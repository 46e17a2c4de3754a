"""Time a new site and a conversion against those of an earlier release."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from perf.grading.runs import Timing, Verdicts, new_site, require_alike, timed, verdicts_of
from perf.support.report import Result
from tests.live import FULLPASS
from tests.services import wait_for

_COMPLETE = "Example: complete"


def start(folder: Path, release: Path) -> list[Result]:
    """The first row may be a short run's, so the complete example's is timed too."""
    their_first, theirs = _starting(folder / "release", str(release))
    our_first, ours = _starting(folder / "ours", FULLPASS)
    require_alike(theirs, ours)
    first = f"{our_first:.1f} s", f"{their_first:.1f} s", our_first / their_first
    whole = str(ours), str(theirs), ours.seconds / theirs.seconds
    return [
        Result("A new site answering, to its first row", *first, at_most=0.25),
        Result("The same, to the complete example's row", *whole),
    ]


def _starting(folder: Path, program: str) -> tuple[float, Timing]:
    site = new_site(folder, program, FULLPASS_REUSE_RESULTS="")

    def models() -> list[str]:
        rows = api.get("benchmarks/starter/leaderboard/").raise_for_status().json()["results"]
        return [row["model"]["name"] for row in rows]

    def until_complete() -> Verdicts:
        started = time.perf_counter()
        wait_for(models, 1200, "the first row")
        first.append(time.perf_counter() - started)
        print(f"The first row came after {first[0]:.1f} s", file=sys.stderr)
        wait_for(lambda: _COMPLETE in models(), 1200, "the complete example")
        return {}

    first: list[float] = []
    with site.serving(), site.api() as api:
        timing = timed(until_complete)
        with site.api(site.token("examples")) as owner:
            runs = owner.get("runs/").json()["results"]
            [run] = (run["id"] for run in runs if run["model"]["name"] == _COMPLETE)
            return first[0], Timing(verdicts_of(owner, run), timing.seconds, timing.cpu_seconds)


def convert(folder: Path, release: Path, arguments: Sequence[str]) -> list[Result]:
    """Each side starts with an empty cache, and must admit the same tasks with the same skips."""
    theirs = _converting(folder / "release", str(release), arguments)
    ours = _converting(folder / "ours", FULLPASS, arguments)
    if not ours.verdicts or ours.verdicts != theirs.verdicts:
        raise SystemExit(f"The admitted tasks differ:\n{ours.verdicts}\n{theirs.verdicts}")
    ratio = ours.seconds / theirs.seconds
    return [Result("Converting and admitting", str(ours), str(theirs), ratio, at_most=0.5)]


def _converting(folder: Path, program: str, arguments: Sequence[str]) -> Timing:
    site = new_site(folder, program)

    def admit() -> Verdicts:
        site.run("benchmark", "convert", *arguments, "--out=out")
        return {
            file.parent.name: json.loads(file.read_bytes())["tests"].get("may_skip", [])
            for file in folder.glob("out/cases/*/task.json")
        }

    return timed(admit)
