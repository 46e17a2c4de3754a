"""Solving and grading small container tasks, against Harbor: `python -m perf.containers HARBOR`.

HARBOR is Harbor's program, with podman-compose beside it. Every side has its images built already,
does the same work two tasks at once, and must finish every task. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perf.support.report import Result, report
from tests.containers import PYTEST, RIGHT, image, write_task

AT_ONCE = 2
SOLUTION = f"cat > /app/sums.py <<END\n{RIGHT}END\n"


def timed(*command: object, **variables: str) -> tuple[float, str]:
    started = time.monotonic()
    ended = subprocess.run(
        list(map(str, command)), env=os.environ | variables, capture_output=True, text=True
    )
    if ended.returncode:
        sys.exit(f"{command[:4]} failed:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
    return time.monotonic() - started, ended.stdout


def by_fullpass(tasks: Path, out: Path) -> float:
    """The request is the solution's own script, and the harness is a shell that runs it."""
    fullpass = (sys.executable, "-m", "fullpass")
    cache, jobs = {"FULLPASS_CACHE": str(tasks.with_name("cache"))}, f"--jobs={AT_ONCE}"
    harness = ("--harness=command", "--command=bash", "--model=none")
    solving, _ = timed(*fullpass, "solve", tasks, *harness, "--out", out, jobs, **cache)
    grading, printed = timed(*fullpass, "grade", tasks, out, "--json", jobs, **cache)
    assert json.loads(printed)["summary"]["full_pass"] == 100, printed
    return solving + grading


def run_harbor(program: Path, tasks: Path, out: Path) -> tuple[float, list[Any]]:
    """Its time with `oracle`, and each trial's result."""
    seconds, _ = timed(
        *(program, "run", "--path", tasks, "--agent=oracle", "--env=podman", "--quiet", "--yes"),
        *(f"--n-concurrent={AT_ONCE}", "--jobs-dir", out, "--no-delete"),
        PATH=f"{program.parent}:{os.environ['PATH']}",
        HARBOR_TELEMETRY="0",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
    )
    return seconds, [json.loads(file.read_text()) for file in out.glob("*/*/result.json")]


def seconds_between(one: str, other: str) -> float:
    return (datetime.fromisoformat(other) - datetime.fromisoformat(one)).total_seconds()


def by_harbor(program: Path, tasks: Path, out: Path) -> tuple[float, float]:
    """Its time, and that less what its slots spent after their verifiers had ended."""
    seconds, trials = run_harbor(program, tasks, out)
    for trial in trials:
        assert trial["verifier_result"] == {"rewards": {"reward": 1}}, trial["exception_info"]
    tails = sum(seconds_between(t["verifier"]["finished_at"], t["finished_at"]) for t in trials)
    return seconds, seconds - tails / AT_ONCE


def by_podman(tasks: Path) -> float:
    def run(task: Path) -> None:
        script = f"mkdir -p /app /logs/verifier; {SOLUTION}{PYTEST}cat /logs/verifier/reward.txt"
        flags = ["--rm", "--network=none", f"--volume={task}/tests:/tests:ro"]
        # As root, Podman asks for more of these by default than a machine may allow.
        flags += ["--ulimit=nofile=16384", "--ulimit=nproc=16384"]
        assert timed("podman", "run", *flags, image(), "bash", "-c", script)[1].endswith("1\n")

    started = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(run, tasks.iterdir()))
    return time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harbor", type=Path, nargs="?", help="without it, only Podman is compared")
    parser.add_argument("--tasks", type=int, default=12)
    given = parser.parse_args()
    with TemporaryDirectory(prefix="fullpass-perf-") as name:
        folder = Path(name)
        for count, tasks in ((1, folder / "warm"), (given.tasks, folder / "tasks")):
            for number in range(count):
                write_task(tasks / f"task-{number}", {"instruction.md": SOLUTION})
        by_fullpass(folder / "warm", folder / "warm-run")
        ours = by_fullpass(tasks, folder / "run")
        theirs = {"a bare podman run": by_podman(tasks)}
        if given.harbor:
            by_harbor(given.harbor, folder / "warm", folder / "warm-jobs")
            harbor, without_tail = by_harbor(given.harbor, tasks, folder / "jobs")
            theirs |= {"Harbor": harbor, "Harbor less its tail": without_tail}
    return report(
        [
            Result(
                f"Solving and grading {given.tasks} tasks, against {name}",
                f"{ours:.1f} s",
                f"{seconds:.1f} s",
                ours / seconds,
                at_most=0.2 if name == "Harbor" else None,
            )
            for name, seconds in theirs.items()
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
