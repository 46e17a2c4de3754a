"""The workflow in docs/teams.md, with its commands run as a runner would run them."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from tests import suite_runs
from tests.factories import write_files
from tests.live import FULLPASS

DOCS = Path(__file__).parents[3] / "docs/teams.md"
CONTEXT = {
    "secrets.MY_API_KEY": "no-key-needed",
    "github.server_url": "https://example.org",
    "github.repository": "team/agent",
}


def test_the_workflow_fails_a_worse_agent_and_links_what_it_lost(tmp_path):
    workflow = re.search(r"### In CI.*?```yaml\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    job = yaml.safe_load(workflow)["jobs"]["gate"]
    suite_runs.benchmark_folder(tmp_path / "base/benchmark")
    agents = {
        "base/agent.sh": "sed -i 's/return 0/return sum(prices)/' cart.py",
        "new/agent.sh": "",
    }
    write_files(tmp_path, agents)
    summary = tmp_path / "summary.md"
    environment = os.environ | {
        name: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: CONTEXT[found[1]], value)
        for name, value in job["env"].items()
    }
    environment |= {
        "PATH": f"{Path(FULLPASS).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path / "temp"),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    solved, compared = (
        subprocess.run(
            ["bash", "-ec", step["run"]],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        for step in job["steps"]
        if "run" in step
    )
    assert solved.returncode == 0, solved.stderr
    assert compared.returncode == 1, compared.stderr
    written = summary.read_text()
    assert written.startswith("## Regression on 2 tasks")
    link = "https://example.org/team/agent/tree/HEAD/benchmark/cases/cart-2"
    assert f"]({link}): runs finished went from 3 of 3 (100% met) to 0 of 3 (50% met)" in written
