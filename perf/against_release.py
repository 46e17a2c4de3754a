"""Readers' pages under today's code against an earlier release's, on the same generated rows."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

from perf.report import Result

# A board's rows, and the requests whose median is taken.
SIZES = {43: 41, 5000: 5}
PAGES = {
    "board": "/b/generated/",
    "grid": "/b/generated/grid/",
    "CSV": "/b/generated/export.csv",
    "JSON": "/b/generated/export.json",
}
AFTER_A_PUBLISH, SIGNED_IN, UNCACHED = "after a publish", "signed in", "with every cache empty"
WORKER = Path(__file__).with_name("timed_pages.py")


class TimedSite:
    """A process of `timed_pages.py`, under the Fullpass that `python` has installed."""

    def __init__(self, python: Path, rows: int, stack: ExitStack) -> None:
        data = stack.enter_context(tempfile.TemporaryDirectory(prefix="fullpass-bench-"))
        own = ("FULLPASS_", "DATABASE_URL", "REDIS_URL", "PYTHONPATH")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        environment |= {"FULLPASS_DATA": data, "DJANGO_SETTINGS_MODULE": "fullpass.settings"}
        # Idle BLAS threads spin, which would count as processor time.
        environment["OPENBLAS_NUM_THREADS"] = "1"
        # -P keeps this checkout off the path, so that each Python imports its own Fullpass.
        command, pipe = [str(python), "-P", str(WORKER), str(rows)], subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, env=environment, cwd=data, stdin=pipe, stdout=pipe, text=True)
        )
        self.runs = int(self._hear())

    def seconds(self, path: str, case: str) -> float:
        print(path, case, file=self._process.stdin, flush=True)
        return float(self._hear())

    def _hear(self) -> str:
        line = self._process.stdout.readline() if self._process.stdout else ""
        return line or sys.exit("A timed site has ended.")


def in_turns(sites: list[TimedSite], path: str, case: str, rounds: int) -> list[float]:
    """Each site's median. They take turns, since a machine's speed drifts, and first warm up."""
    turns = [[site.seconds(path, case) for site in sites] for _ in range(rounds + 1)]
    return [median(times) for times in zip(*turns[1:], strict=True)]


def against_release(python: Path) -> Iterator[Result]:
    with ExitStack() as stack:
        ours = {rows: TimedSite(Path(sys.executable), rows, stack) for rows in SIZES}
        for rows, rounds in SIZES.items():
            sites = [ours[rows], TimedSite(python, rows, stack)]
            for page, case in product(PAGES, (AFTER_A_PUBLISH, SIGNED_IN, UNCACHED)):
                now, then = in_turns(sites, PAGES[page], case, rounds)
                yield Result(
                    f"{rows:,} rows: {page}, {case}",
                    f"{1000 * now:,.1f} ms",
                    f"{1000 * then:,.1f} ms in the release",
                    now / then,
                    at_most=0.25,
                )
        sites = list(ours.values())
        times = in_turns(sites, "/graders/", UNCACHED, max(SIZES.values()))
        few, many = (
            f"{1000 * seconds:.1f} ms at {site.runs:,} runs"
            for site, seconds in zip(sites, times, strict=True)
        )
        yield Result("/graders/", many, few, times[1] / times[0], at_most=1.5)
