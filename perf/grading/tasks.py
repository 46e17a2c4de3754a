"""Benchmarks and runs for measuring the grader: generated ones, and parts of the starter."""

import json
import shutil
from pathlib import Path

_STARTER = Path(__file__).resolve().parents[2] / "examples/starter"
REQUEST = json.dumps([{"text": "A generated request, for measuring."}])
_ABOUT = 'name = "Generated"\ncriteria = "public"\n'
_COUNTER = """<!doctype html><title>Generated</title><h1>A generated counter, for task {task}</h1>
<output>0</output>
<button onclick="document.querySelector('output').value++">One more</button>"""


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _case(benchmark: Path, task: str, criteria: list[str]) -> Path:
    write_files(benchmark, {"benchmark.toml": _ABOUT})
    files = {
        "user_queries.json": REQUEST,
        "rubric.json": json.dumps({"uuid": task, "criteria": criteria}),
    }
    case = benchmark / "cases" / task
    write_files(case, files)
    return case


def judged_tasks(folder: Path, count: int) -> tuple[Path, Path]:
    """A benchmark with no checks, and a run."""
    benchmark, run = folder / "benchmark", folder / "run"
    for number in range(count):
        task = f"judged-{number:02}"
        case = _case(benchmark, task, ["The page shows a count.", "Clicking the button adds one."])
        write_files(case, {"project/index.html": "<p>A generated app that counts nothing.</p>"})
        write_files(run, {f"{task}/index.html": _COUNTER.format(task=task)})
    return benchmark, run


def python_task(folder: Path) -> tuple[Path, Path]:
    """A benchmark of one small test suite, and a run that passes it."""
    settings = {
        "environment": {"python": "3.11", "pip": ["pytest==8.3.4"]},
        "tests": {
            "command": "python -m pytest --junitxml=$FULLPASS_REPORT",
            "fail_to_pass": ["test_total"],
        },
    }
    case = {
        "task.json": json.dumps(settings),
        "user_queries.json": REQUEST,
        "project/cart.py": "total = 0\n",
        "hidden/test_cart.py": "import cart\ndef test_total():\n    assert cart.total == 1\n",
    }
    write_files(folder / "benchmark/cases/cart", case)
    write_files(folder, {"benchmark/benchmark.toml": _ABOUT, "run/cart/cart.py": "total = 1\n"})
    return folder / "benchmark", folder / "run"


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
