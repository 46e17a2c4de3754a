"""Time the grading of one task against the test runner that would otherwise be used."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from fullpass_formats.benchmarks.benchmark_folder import read_task
from grading.environments.installers.chromium import find_chromium
from grading.options import GradingOptions, node_search_path
from grading.pipeline import grade_task
from perf.grading.runs import Timing, Verdicts, require_alike, timed
from perf.grading.tasks import REQUEST, write_files
from perf.support.report import Result
from tests.services import free_port

ROUNDS = 3
CHECKS = 12
PLAYWRIGHT_TEST = "@playwright/test@1.56"
_PAGE = """<!doctype html><input aria-label="Amount"><output>0</output>
<button onclick="output.value = 2 * input.value">Double</button>
<script>const input = document.querySelector("input"), output = document.querySelector("output")
</script>"""
_CHECK = """
def criterion_{number}(page):
    page.get_by_label("Amount").fill("{number}")
    page.get_by_role("button").click()
    expect(page.locator("output")).to_have_text("{expected}")
"""
_SPEC = """
test("{number}", async ({{ page }}) => {{
  await page.goto("/");
  await page.getByLabel("Amount").fill("{number}");
  await page.getByRole("button").click();
  await expect(page.locator("output")).toHaveText("{expected}");
}});
"""
# Together these take about five seconds of processor time.
_SLOW_TESTS = """import time, pytest, cart

@pytest.mark.parametrize("number", range(45))
def test_total(number):
    end = time.process_time() + 0.1
    while time.process_time() < end:
        assert cart.total([number, 1]) == number + 1
"""


def _in_turns(ours: Callable[[], Verdicts], theirs: Callable[[], Verdicts]) -> list[Timing]:
    """Each side's median. The first round only fills the caches."""
    rounds = [(timed(ours), timed(theirs)) for _ in range(ROUNDS + 1)]
    for pair in rounds:
        require_alike(*pair)
    sides = zip(*rounds[1:], strict=True)
    return [sorted(side, key=lambda timing: timing.seconds)[ROUNDS // 2] for side in sides]


def _by_fullpass(folder: Path) -> Callable[[], Verdicts]:
    options = replace(
        GradingOptions.from_environment(),
        build_cache=str(folder / "cache/environments"),
        judging=None,
    )
    task = read_task(folder / "cases/task")

    def grade() -> Verdicts:
        result = grade_task(task, folder / "app", folder / "evidence", options)
        return {"task": [str(verdict) for verdict in result.verdicts]}

    return grade


def _by_runner(command: list[str], folder: Path, report: Path) -> Callable[[], Verdicts]:
    def run() -> Verdicts:
        report.unlink(missing_ok=True)
        environment = os.environ | {"PATH": node_search_path()}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if not report.exists():
            raise SystemExit(done.stdout + done.stderr)
        cases = ElementTree.parse(report).iter("testcase")
        return {"task": ["PASS" if case.find("failure") is None else "FAIL" for case in cases]}

    return run


def checks(folder: Path) -> list[Result]:
    install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, PLAYWRIGHT_TEST]
    subprocess.run(list(map(str, install)), check=True, stdout=sys.stderr)
    return [_checks(folder / f"failing-{count}", count) for count in (0, 3)]


def _checks(folder: Path, failing: int) -> Result:
    values = [
        {
            "number": number,
            "expected": -1 if number % 4 == 0 and number <= 4 * failing else 2 * number,
        }
        for number in range(1, CHECKS + 1)
    ]
    port, report = free_port(), folder / "report.xml"
    chromium = find_chromium(GradingOptions.from_environment())
    settings = {
        "workers": 2,
        "fullyParallel": True,
        "reporter": [["junit", {"outputFile": str(report)}]],
        "use": {"launchOptions": {"executablePath": str(chromium)}},
        "webServer": {
            "command": f"{sys.executable} -m http.server -b 127.0.0.1 -d app {port}",
            "port": port,
        },
    }
    criteria = [f"It doubles {value['number']}." for value in values]
    python = "".join(_CHECK.format(**value) for value in values)
    script = "".join(_SPEC.format(**value) for value in values)
    files = {
        "app/index.html": _PAGE,
        "cases/task/project/index.html": "<p>A generated app that doubles nothing.</p>",
        "cases/task/user_queries.json": REQUEST,
        "cases/task/rubric.json": json.dumps({"uuid": "task", "criteria": criteria}),
        "cases/task/checks.py": f"from playwright.sync_api import expect\n{python}",
        "playwright.config.js": f"module.exports = {json.dumps(settings)};",
        "app.spec.js": f'const {{ test, expect }} = require("@playwright/test");\n{script}',
    }
    write_files(folder, files)
    command = [str(folder.parent / "node_modules/.bin/playwright"), "test"]
    ours, theirs = _in_turns(_by_fullpass(folder), _by_runner(command, folder, report))
    work = f"{CHECKS} checks, {failing} failing, against Playwright Test with two workers"
    return Result(work, str(ours), str(theirs), ours.seconds / theirs.seconds, at_most=0.8)


def suite(folder: Path) -> Result:
    report = folder / "report.xml"
    settings = {
        "environment": {"python": "3.11", "pip": ["pytest==8.3.4"]},
        "tests": {
            "command": "python -m pytest --junitxml=$FULLPASS_REPORT",
            "fail_to_pass": [f"test_total[{number}]" for number in range(45)],
        },
    }
    solved = "def total(prices):\n    return sum(prices)\n"
    files = {
        "app/cart.py": solved,
        "bare/cart.py": solved,
        "bare/test_cart.py": _SLOW_TESTS,
        "cases/task/project/cart.py": "def total(prices):\n    return 0\n",
        "cases/task/hidden/test_cart.py": _SLOW_TESTS,
        "cases/task/user_queries.json": REQUEST,
        "cases/task/task.json": json.dumps(settings),
    }
    write_files(folder, files)
    ours = _by_fullpass(folder)
    ours()
    # The bare command runs in the very environment that the grader has just built.
    python = next(folder.glob("cache/environments/*/bin/pytest")).with_name("python")
    command = [str(python), "-m", "pytest", f"--junitxml={report}"]
    graded, bare = _in_turns(ours, _by_runner(command, folder / "bare", report))
    work = "A test suite in a warm environment, against its bare command"
    return Result(work, str(graded), str(bare), graded.seconds / bare.seconds, at_most=1.25)
