"""Time the client's commands against another release: `python -m perf.commands ITS_COMMAND`."""

import json
import os
import resource
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from perf.report import Result, report

OURS = Path(sys.executable).with_name("fullpass")
TASKS, CRITERIA = 273, 9


class CommandTiming(NamedTuple):
    seconds: float
    processor_seconds: float
    output: bytes


def timed(command: list[str], scratch: str) -> CommandTiming:
    # Both sides get bytecode, as an installed package has.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": scratch, "PYTHONDONTWRITEBYTECODE": ""}
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.check_output(command, cwd=scratch, env=environment)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return CommandTiming(seconds, used, output)


def score_arguments(folder: Path) -> list[str]:
    """Writes a verdict file the size of Co-Design Bench."""
    criteria = [
        {"req": f"Criterion {number} holds.", "verdict": "PASS" if number % 4 else "FAIL"}
        for number in range(CRITERIA)
    ]
    for name, key in (("cases", "rubrics"), ("results", "requirements")):
        tasks = [{"uuid": f"task-{number}", key: criteria} for number in range(TASKS)]
        (folder / f"{name}.json").write_text(json.dumps(tasks))
    return ["score", f"--cases={folder}/cases.json", f"--results={folder}/results.json"]


def compare(work: str, arguments: list[str], release: str, rounds: int, scratch: str) -> Result:
    """The sides take turns. The first round only writes their bytecode and warms the disk."""
    pairs = [
        [timed([program, *arguments], scratch) for program in (str(OURS), release)]
        for _ in range(rounds + 1)
    ]
    if arguments[0] == "score" and pairs[0][0].output != pairs[0][1].output:
        sys.exit("The two releases print different scores.")
    sides = list(zip(*pairs[1:], strict=True))
    seconds = [median(timing.seconds for timing in side) for side in sides]
    used = [median(timing.processor_seconds for timing in side) for side in sides]
    ours, theirs = (f"{s:.2f} s ({u:.2f} CPU s)" for s, u in zip(seconds, used, strict=True))
    return Result(work, ours, theirs, seconds[0] / seconds[1], at_most=0.15)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the other release's `fullpass` program")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        commands = {
            "fullpass --help": ["--help"],
            "fullpass submit --help": ["submit", "--help"],
            f"fullpass score, {TASKS} tasks": score_arguments(Path(scratch)),
        }
        return report(
            [
                compare(*command, options.release, options.rounds, scratch)
                for command in commands.items()
            ]
        )


if __name__ == "__main__":
    sys.exit(main())
