"""The part of a benchmark that a harness may see, also in a download that has no criteria."""

from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.benchmarks.benchmark_folder import read_public_tasks
from fullpass_formats.benchmarks.tasks import Caps, Task


@dataclass(frozen=True)
class OpenBenchmark:
    name: str
    version: str
    caps: Caps
    # Their folders may hold their criteria, so show a harness only the project.
    tasks: tuple[Task, ...]


def read_open_tasks(folder: Path) -> OpenBenchmark:
    found = read_public_tasks(folder)
    return OpenBenchmark(found.name, found.version, found.caps, found.tasks)
