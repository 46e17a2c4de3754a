"""Prints what a benchmark measured, and on what."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MB = 10**6
# An expression for a measured process's peak memory, in bytes. It reads /proc, since getrusage
# would start from the peak of the benchmark that started that process.
PEAK = 'int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024'


@dataclass(frozen=True)
class Result:
    """A figure against its target. Both sides are text, so that each carries its unit."""

    work: str
    measured: str
    against: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def holds(self) -> bool:
        return (self.at_least is None or self.ratio >= self.at_least) and (
            self.at_most is None or self.ratio <= self.at_most
        )

    def cells(self) -> list[str]:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{name} {at:g}" for name, at in bounds.items() if at is not None)
        verdict = "yes" if self.holds else "NO"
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
