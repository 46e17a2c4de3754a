"""The examples of docs/writing-a-benchmark.md, measured and checked as the guide does it."""

import io
import json
import re
import shutil
from pathlib import Path

import pytest
from django.core.management import call_command

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/writing-a-benchmark"


def benchmark(*arguments):
    call_command("benchmark", *arguments, stdout=(output := io.StringIO()), stderr=output)
    return output.getvalue()


@pytest.mark.long
def test_every_example_passes_the_check():
    said = benchmark("check", str(EXAMPLES))
    assert "Every solution passes (4 graded)." in said
    assert "0.0% full-task completion" in said
    assert "Warning" not in said


@pytest.mark.long
def test_measuring_an_example_gives_its_lists(tmp_path):
    case = shutil.copytree(EXAMPLES / "cases/slugs", tmp_path / "cases/slugs")
    settings = json.loads((case / "task.json").read_text())
    unmeasured = {**settings, "tests": {"command": settings["tests"]["command"]}}
    (case / "task.json").write_text(json.dumps(unmeasured))
    benchmark("measure", str(tmp_path))
    assert json.loads((case / "task.json").read_text()) == settings


def test_the_guides_checks_are_those_of_the_examples():
    guide = (ROOT / "docs/writing-a-benchmark.md").read_text()
    files = [file.read_text() for file in sorted(EXAMPLES.glob("cases/*/checks.py"))]
    assert re.findall(r"```python\n(.*?)```", guide, re.DOTALL) == files
