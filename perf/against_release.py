"""Readers' pages under today's code against an earlier release's, on the same generated rows."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from perf.report import Result

# A board's rows, and the requests whose median is taken.
SIZES = {43: 21, 5000: 3}
WORKER = Path(__file__).with_name("timed_pages.py")


def timed_pages(python: Path, rows: int) -> dict[str, float]:
    own = ("FULLPASS_", "DATABASE_URL", "REDIS_URL", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    with tempfile.TemporaryDirectory(prefix="fullpass-bench-") as data:
        environment |= {"FULLPASS_DATA": data, "DJANGO_SETTINGS_MODULE": "fullpass.settings"}
        # Idle BLAS threads spin, which would count as processor time.
        environment["OPENBLAS_NUM_THREADS"] = "1"
        # -P keeps this checkout off the path, so that each Python imports its own Fullpass.
        command = [str(python), "-P", str(WORKER), str(rows), str(SIZES[rows])]
        said = subprocess.run(
            command, env=environment, cwd=data, stdout=subprocess.PIPE, check=True
        )
    found: dict[str, float] = json.loads(said.stdout)
    return found


def against_release(python: Path) -> Iterator[Result]:
    graders = []
    for rows in SIZES:
        then, now = timed_pages(python, rows), timed_pages(Path(sys.executable), rows)
        graders.append((now.pop("graders"), now.pop("runs")))
        for work, seconds in now.items():
            yield Result(
                f"{rows:,} rows: {work}",
                f"{1000 * seconds:,.1f} ms",
                f"{1000 * then[work]:,.1f} ms in the release",
                seconds / then[work],
                at_most=0.25,
            )
    few, many = (f"{1000 * seconds:.1f} ms at {runs:,.0f} runs" for seconds, runs in graders)
    yield Result("/graders/", many, few, graders[1][0] / graders[0][0], at_most=1.5)
