"""What the measurements share: running in a site, a table to import, and the report."""

import json
import os
import platform
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tests.live import Site

MB = 10**6


def peak_memory() -> int:
    """In bytes. getrusage would start from the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def run_in(site: "Site", function: str, *arguments: object) -> Any:
    """Call a function in a new process of the site. What it returns must be JSON."""
    module, name = function.rsplit(".", 1)
    code = f"import json, {module} as m; print(json.dumps(m.{name}(*{arguments!r})))"
    site.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    return json.loads(site.run("shell", "--no-imports", "-c", code).stdout.splitlines()[-1])


def table(tasks: Sequence[str], runs: int, models: int) -> bytes:
    chance = random.Random(0)
    rows = (
        f"generated-{run % models},{run},{task},{int(chance.random() < 0.7)},"
        f"{chance.random():.4f},{chance.randrange(99)}"
        for run in range(runs)
        for task in tasks
    )
    return "\n".join(["model,run,task,resolved,cost_usd,turns", *rows]).encode()


class Cost(NamedTuple):
    seconds: float
    queries: int
    memory: int
    status: str

    def __str__(self) -> str:
        return f"{1000 * self.seconds:,.0f} ms, {self.queries} q, {self.memory / MB:.0f} MB"


@dataclass(frozen=True)
class Result:
    """A figure against its target. Both sides are text, so that each carries its unit."""

    work: str
    measured: str
    against: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None
    # Its other targets that do not hold.
    misses: Sequence[str] = ()

    @property
    def holds(self) -> bool:
        too_low = self.at_least is not None and self.ratio < self.at_least
        too_high = self.at_most is not None and self.ratio > self.at_most
        return not (too_low or too_high or self.misses)

    def cells(self) -> list[str]:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{name} {at:g}" for name, at in bounds.items() if at is not None)
        verdict = "yes" if self.holds else " ".join(["NO", *self.misses])
        return [self.work, self.measured, self.against, f"{self.ratio:.3g}", target, verdict]


def memory_result(work: str, peak: int) -> Result:
    return Result(f"{work}: memory", f"{peak / MB:.0f} MB", "300 MB", peak / MB / 300, at_most=1)


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1024**3
    return (
        f"{os.cpu_count()} cores of {next(names, platform.machine())}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def report(results: Sequence[Result]) -> int:
    """Print a Markdown table. Returns an exit status: 0 if every target holds."""
    loads = ", ".join(f"{load:.1f}" for load in os.getloadavg())
    print(f"\n{hardware()}\nLoad average over 1, 5 and 15 minutes: {loads}\n")
    rows = [["Work", "Measured", "Against", "Ratio", "Target", "Holds"]]
    rows += [result.cells() for result in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    return 0 if all(result.holds for result in results) else 1
