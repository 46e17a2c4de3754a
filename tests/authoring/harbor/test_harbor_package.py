"""Export, a real job of Harbor with the plug-in, and grading. Harbor has its own Python."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from django.core.management import call_command

from fullpass.client_download.wheel import client_wheel
from fullpass_formats.importers.reading import read_results
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.harbor_attempts import AGENTS_OWN_ERRORS
from tests.containers import HALF_RIGHT, image, write_files, write_task

pytestmark = pytest.mark.slow

HARBOR_VERSION = "0.26.0"
STARTER = Path(__file__).parents[3] / "examples/starter/benchmark"
ODD = '表格 "sort"..😀'
KEY = "made-up-key-0123456789"
AGENT = f"""
import json
from harbor.agents.installed.base import BaseInstalledAgent

class Agent(BaseInstalledAgent):
    @staticmethod
    def name():
        return "scripted-cli"

    async def install(self, environment):
        await environment.exec("mkdir ~/.tools; touch ~/.tools/harness")

    async def run(self, instruction, environment, context):
        await environment.exec({f"echo '{HALF_RIGHT}' > sums.py; echo $API_KEY > .env"!r})
        steps = [{{"step_id": 1, "source": "agent", "message": "Done."}}]
        trajectory = {{"schema_version": "ATIF-v1.6", "steps": steps}}
        (self.logs_dir / "trajectory.json").write_text(json.dumps(trajectory))
"""
LOAD = """
import json, pathlib, sys
from harbor.models.task.task import Task
from harbor.models.trial.error_policy import ERROR_POLICIES
tasks = map(Task, pathlib.Path(sys.argv[1]).iterdir())
print(json.dumps({
    "instructions": {task.config.metadata["fullpass_task"]: task.instruction for task in tasks},
    "agents_own": [name for name, policy in ERROR_POLICIES.items() if policy.has_valid_reward],
}))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("harbor")


@pytest.fixture(scope="module")
def programs(folder):
    """The bin/ of an environment with Harbor and the client's wheel."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    top = cache / "fullpass" / f"harbor-{HARBOR_VERSION}"
    python, uv = top / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        set_up = Path(sys.prefix, "python3.12/bin/python3.12")
        base = set_up if set_up.exists() else "3.12"
        subprocess.run([*uv, "venv", "--clear", "--no-project", "-p", base, top], check=True)
    (wheel := folder / client_wheel().file_name).write_bytes(client_wheel().content)
    packages = [f"harbor=={HARBOR_VERSION}", "podman-compose", wheel]
    subprocess.run([*uv, "pip", "install", "-p", python, *packages], check=True)
    return python.parent


@pytest.fixture(scope="module")
def loaded(programs, folder):
    """The starter tasks, and one with an id and a request that Harbor would not keep."""
    shutil.copytree(STARTER, folder / "starter")
    odd = shutil.copytree(STARTER / "cases/table-sort", folder / "starter/cases" / ODD)
    (odd / "user_queries.json").write_text('[{"text": "# Canary yellow\\nUse it."}]')
    call_command("harbor", "export", folder / "starter", "--out", folder / "starter-tasks")
    command = [programs / "python", "-I", "-c", LOAD, folder / "starter-tasks"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def job(programs, folder):
    write_task(folder / "bench/sums")
    write_files(folder / "agents", {"scripted.py": AGENT})
    call_command("harbor", "export", folder / "bench", "--out", folder / "tasks")
    image()
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "PYTHONPATH": str(folder / "agents"),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    flags = "--path tasks --agent scripted:Agent --env podman --plugin fullpass --job-name first"
    command = [programs / "harbor", "run", *flags.split(), "--agent-env", f"API_KEY={KEY}", "--yes"]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)
    return folder / "jobs/first"


def test_harbor_loads_every_task(loaded):
    assert len(loaded["instructions"]) == 13
    assert "# Canary yellow\nUse it." in loaded["instructions"][ODD]


def test_harbor_blames_the_agent_for_the_same_errors(loaded):
    assert set(loaded["agents_own"]) == AGENTS_OWN_ERRORS


def test_a_job_is_collected_with_its_trajectory_and_without_its_harness_or_key(job, folder):
    call_command("harbor", "collect", job, folder / "bench", "--out", run := folder / "run")
    assert json.loads((run / "run.json").read_text())["harness"] == "scripted-cli"
    assert "Done." in (run / "logs/sums.json").read_text()
    with tarfile.open(run / "sums.layer.tar.gz") as layer:
        assert [entry.name for entry in layer if entry.isfile()] == ["app/.env", "app/sums.py"]
        assert layer.extractfile("app/.env").read() == b"*" * len(KEY) + b"\n"


def test_a_job_is_graded(job, folder, capsys):
    call_command("grade", folder / "bench", job, "--json")
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert summary["full_pass"] == 0
    assert summary["strict"] == 50


def test_that_job_is_not_imported(job):
    with pytest.raises(InvalidInput, match="fullpass harbor collect"):
        read_results(job, {"sums": ()})
