"""Benchmarks and runs for measuring the grader: generated ones, and parts of the starter."""

import json
import shutil
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_STARTER = _ROOT / "examples/starter"
_VITE_REACT = _ROOT / "tests/fixtures/vite-react"
_CRITERIA = ["The heading counts the items.", "The button adds a basket to the total."]
_CHECKS = """
from playwright.sync_api import expect

def criterion_1(page): assert page.inner_text("h1") == "2 items"
def refute_1(page): assert page.inner_text("h1") == "3 items"

def criterion_2(page):
    page.get_by_role("button").click()
    expect(page.locator("output")).to_have_text("14")

def refute_2(page):
    page.get_by_role("button").click()
    expect(page.locator("output")).to_have_text("30")
"""
_COUNTER = """<!doctype html><title>Generated</title><h1>A generated counter, for task {task}</h1>
<output>0</output>
<button onclick="document.querySelector('output').value++">One more</button>"""


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _case(benchmark: Path, task: str, criteria: list[str]) -> Path:
    write_files(benchmark, {"benchmark.toml": 'name = "Generated"\ncriteria = "public"\n'})
    files = {
        "user_queries.json": json.dumps([{"text": "A generated request, for measuring."}]),
        "rubric.json": json.dumps({"uuid": task, "criteria": criteria}),
    }
    case = benchmark / "cases" / task
    write_files(case, files)
    return case


def vite_tasks(folder: Path, count: int) -> tuple[Path, Path, Path]:
    """A benchmark and two runs. All share one lock file, and no two apps have the same source."""
    benchmark, runs = folder / "benchmark", (folder / "first", folder / "second")
    source = (_VITE_REACT / "src/main.jsx").read_text()
    for number in range(count):
        task = f"vite-{number:02}"
        case = _case(benchmark, task, _CRITERIA)
        other_items = [{"name": name, "price": 5} for name in ("Jam", "Oats", "Milk")]
        write_files(case, {"checks.py": _CHECKS, "flip/src/items.json": json.dumps(other_items)})
        for app in (case / "project", *(run / task for run in runs)):
            shutil.copytree(_VITE_REACT, app)
            text = source.replace("One more basket", f"One more ({task}, {app.parent.name})")
            # The other half keep a hard-coded heading, which refutation must catch.
            if number % 2 and app.name == task:
                text = text.replace("2 items", "{items.length} items")
            (app / "src/main.jsx").write_text(text)
    return benchmark, *runs


def judged_tasks(folder: Path, count: int) -> tuple[Path, Path]:
    """A benchmark with no checks, and a run."""
    benchmark, run = folder / "benchmark", folder / "run"
    for number in range(count):
        task = f"judged-{number:02}"
        case = _case(benchmark, task, ["The page shows a count.", "Clicking the button adds one."])
        write_files(case, {"project/index.html": "<p>A generated app that counts nothing.</p>"})
        write_files(run, {f"{task}/index.html": _COUNTER.format(task=task)})
    return benchmark, run


def starter_tasks(folder: Path, count: int) -> tuple[Path, Path]:
    """The starter's first tasks, and its complete example run of them."""
    benchmark, run = folder / "benchmark", folder / "run"
    cases = sorted((_STARTER / "benchmark/cases").iterdir())[:count]
    for case in cases:
        shutil.copytree(case, benchmark / "cases" / case.name)
        shutil.copytree(_STARTER / "runs/complete" / case.name, run / case.name)
    (benchmark / "benchmark.toml").write_text('name = "Starter"\ncriteria = "public"\n')
    manifest = json.loads((_STARTER / "runs/complete/run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"tasks": [case.name for case in cases]}))
    return benchmark, run
