"""The real harness programs against a scripted model, from `fullpass solve` to the site's grid."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.run_folder import read_run
from tests.authoring.solve.streaming_model import INPUT, KEY, OUTPUT, streaming_model
from tests.live import FULLPASS, Site

pytestmark = pytest.mark.slow

# The versions that docs/solving.md names.
HARNESSES = {
    "claude-code": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "opencode": ("opencode-ai", "1.19.5"),
    "qwen-code": ("@qwen-code/qwen-code", "0.24.4"),
}
STARTER = Path(__file__).parents[3] / "examples/starter"
TASK = "pricing-phone-layout"
MODEL = "scripted-model"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """TESTS_HARNESSES may name a folder in which npm has installed them already."""
    if not (folder := os.environ.get("TESTS_HARNESSES")):
        folder = tmp_path_factory.mktemp("harnesses")
        packages = [f"{package}@{version}" for package, version in HARNESSES.values()]
        subprocess.run(["npm", "install", "--no-audit", "--prefix", folder, *packages], check=True)
    return Path(folder, "node_modules/.bin")


@pytest.fixture
def benchmark(tmp_path):
    shutil.copytree(STARTER / "benchmark/cases" / TASK, tmp_path / "benchmark/cases" / TASK)
    (tmp_path / "benchmark/benchmark.toml").write_text("[caps]\nturns = 2\nseconds = 600")
    return tmp_path / "benchmark"


def solve(programs, benchmark, model):
    environment = {
        "PATH": f"{programs}:{Path(shutil.which('node')).parent}:/usr/bin:/bin",
        "HOME": str(benchmark.parent),
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_API_KEY": KEY,
        # So that the scripted model's is the only address in reach.
        "FULLPASS_NPM_REGISTRY": model.url,
    }
    out = benchmark.with_name("out")
    command = [FULLPASS, "solve", benchmark, "--model", MODEL, "--base-url", model.url]
    command += ["--out", out, *(f"--harness={harness}" for harness in HARNESSES)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_each_harness_solves_a_task_and_appears_in_the_grid(programs, benchmark, tmp_path):
    solution = (STARTER / "runs/complete" / TASK / "style.css").read_text()
    with streaming_model(f"printf %s {shlex.quote(solution)} > style.css; env") as model:
        solved = solve(programs, benchmark, model)
    assert solved.returncode == 0, solved.stderr
    assert all("pricing page is a mess" in json.dumps(request) for request in model.requests)
    kept = [file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert any("[redacted]" in text for text in kept)
    assert not any(KEY in text for text in kept)

    site = Site.at(tmp_path)
    site.run("benchmark", "add", benchmark, "--slug", "one-task")
    site.environment["FULLPASS_TOKEN"] = site.token()
    with site.serving("--empty"):
        for run in solved.stdout.splitlines():
            site.run(
                "submit", run, f"--site={site.url}", "--benchmark=one-task", "--publish", "--wait"
            )
        rows = site.api().get("benchmarks/one-task/leaderboard/").json()["results"]
        grid = httpx.get(f"{site.url}/b/one-task/grid/", timeout=60).text
    versions = {row["harness"]["slug"]: row["harness"]["version"] for row in rows}
    assert versions == {harness: version for harness, (_, version) in HARNESSES.items()}
    for row in rows:
        assert (row["model"]["name"], row["provenance"], row["full_pass"]) == (MODEL, "graded", 100)
        assert (row["effort"]["source"], row["effort"]["median_turns"]) == ("parsed", 2)
        assert row["effort"]["tokens_per_task"] == 2 * (INPUT + OUTPUT)
        assert row["harness"]["name"] in grid
    assert grid.count("data-cell") == len(HARNESSES)


def test_each_harness_is_stopped_at_the_turn_cap(programs, benchmark):
    with streaming_model("true", endless=True) as model:
        solved = solve(programs, benchmark, model)
    assert solved.returncode == 0, solved.stderr
    runs = solved.stdout.splitlines()
    assert len(runs) == len(HARNESSES)
    for run in runs:
        effort = read_effort(read_run(Path(run), [TASK])).efforts[TASK]
        assert "turns" in over_cap(effort, Caps(turns=2))


def test_a_refused_key_is_no_attempt(programs, benchmark):
    with streaming_model("true", key="another-key") as model:
        solved = solve(programs, benchmark, model)
    assert (solved.returncode, solved.stdout) == (1, "")
    assert solved.stderr.count("got no reply from its model") == len(HARNESSES)
    assert all("401" in line or "API key" in line for line in solved.stderr.splitlines()[:-1])
