"""Export and collection against Harbor's own package, which needs a Python of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from authoring.harbor.collect import collect_runs
from authoring.harbor.export import export_tasks
from authoring.harbor.trials import AGENTS_OWN_ERRORS
from authoring.open_tasks import read_open_tasks
from fullpass_formats.importers.reading import read_results
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import read_run

pytestmark = pytest.mark.slow

HARBOR_VERSION = "0.26.0"
STARTER = Path(__file__).parents[3] / "examples/starter/benchmark"
ODD = '表格 "sort"..😀'


@pytest.fixture(scope="module")
def harbor_python():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = cache / "fullpass" / f"harbor-{HARBOR_VERSION}"
    python, uv = folder / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        set_up = Path(sys.prefix, "python3.12/bin/python3.12")
        base = set_up if set_up.exists() else "3.12"
        subprocess.run([*uv, "venv", "--clear", "--no-project", "-p", base, folder], check=True)
    subprocess.run([*uv, "pip", "install", "-p", python, f"harbor=={HARBOR_VERSION}"], check=True)
    return python


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("harbor")


@pytest.fixture(scope="module")
def benchmark(folder):
    """The starter tasks, and one with an id and a request that Harbor would not keep."""
    shutil.copytree(STARTER, folder / "bench")
    odd = shutil.copytree(STARTER / "cases/table-sort", folder / "bench/cases" / ODD)
    (odd / "user_queries.json").write_text('[{"text": "# Canary yellow\\nUse it."}]')
    return read_open_tasks(folder / "bench")


@pytest.fixture(scope="module")
def seen(harbor_python, benchmark, folder):
    export_tasks(benchmark, folder / "tasks")
    copies = {
        name: shutil.copytree(folder / "tasks/table-sort", folder / "broken" / name)
        for name in ("untouched", "no-verifier", "bad-name")
    }
    (copies["no-verifier"] / "tests/test.sh").unlink()
    settings = copies["bad-name"] / "task.toml"
    settings.write_text(settings.read_text().replace("/table-sort", "/table sort"))
    script = Path(__file__).with_name("harbor_side.py")
    command = [harbor_python, "-I", script, *(folder / name for name in ("tasks", "broken", "job"))]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_harbor_loads_every_task(seen, benchmark):
    assert len(seen["tasks"]) == len(benchmark.tasks) == 13
    for task in benchmark.tasks:
        loaded = seen["tasks"][task.id]
        assert (loaded["valid"], loaded["seconds"]) == (True, 1800)
        assert task.request in loaded["instruction"]


def test_harbor_refuses_a_broken_task(seen):
    assert seen["broken"] == {"untouched": True, "no-verifier": False, "bad-name": False}


def test_harbor_blames_the_agent_for_the_same_errors(seen):
    assert set(seen["agents_own"]) == AGENTS_OWN_ERRORS


@pytest.mark.usefixtures("seen")
def test_a_job_written_by_harbor_is_collected(benchmark, folder):
    collection = collect_runs(folder / "job", benchmark, folder / "runs")
    sound, troubled = collection.runs
    assert troubled.missing == ["brand-refresh", "cart-discount"]
    assert (len(collection.left_out), collection.warnings) == (2, [])
    run = read_run(sound.folder, [task.id for task in benchmark.tasks])
    assert (run.manifest.model, run.manifest.harness, run.warnings) == ("sound", "codex", [])
    assert all(app.files["added.txt"].read_text() == id for id, app in run.apps.items())
    assert read_effort(run, require_logs=True).efforts[ODD].figures == {
        "turns": 1,
        "fresh_input": 40,
        "cache_read": 60,
        "output": 5,
        "cost_usd": 0.25,
        "seconds": 9,
    }


@pytest.mark.usefixtures("seen")
def test_that_job_is_not_imported(benchmark, folder):
    with pytest.raises(InvalidInput, match="fullpass harbor collect"):
        read_results(folder / "job", {task.id: () for task in benchmark.tasks})
