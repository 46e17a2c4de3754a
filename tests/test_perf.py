"""Each speed measurement still runs. At these sizes its figures mean nothing."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TINY = {
    "boards": "--rows=3 --seconds=1 --rounds=1",
    "containers": "--tasks=1",
    "curate": "--queries=2000",
    "everything": "--runs=2 --tasks=4 --database=SQLite --only=^GET./$|score",
    "gateway": "--streams=2 --calls=5",
    "grading": "changed --tasks=1",
    "imports": "rows --runs=2",
    "intake": "layer import --scale=0.01",
    "jobs": "--tasks=2",
}


@pytest.mark.long
@pytest.mark.parametrize("name", TINY)
def test_a_measurement_prints_its_table(name):
    command = [sys.executable, "-m", f"perf.{name}", *TINY[name].split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "| Work " in done.stdout, done.stderr


def test_every_measurement_is_tried():
    sources = [*ROOT.glob("perf/*.py"), *ROOT.glob("perf/*/__main__.py")]
    commands = [file for file in sources if "return report(" in file.read_text()]
    assert {file.relative_to(ROOT).parts[1].removesuffix(".py") for file in commands} == set(TINY)
