"""Run every command of the private leaderboard in docs/writing-a-benchmark.md."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.live import FULLPASS, Site

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_from_conversation_logs_to_a_private_leaderboard(tmp_path):
    site = Site.at(tmp_path, PATH=f"{Path(FULLPASS).parent}:{os.environ['PATH']}")
    guide = (ROOT / "docs/writing-a-benchmark.md").read_text()
    page = guide.split("\n## A private leaderboard")[1]
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = script.replace("8123", str(site.port)).replace("$(mktemp -d)", str(tmp_path))
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", f"{script}\nwait"],
            cwd=ROOT,
            env=site.environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = shell.wait(600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
    printed = (tmp_path / "output").read_text()
    assert status == 0, printed
    assert re.search(r"\| 1 \| Example model \| Example: careful.*\| 100\.0%.*\| 100\.0%", printed)
    assert re.search(r"\| 2 \| Example model \| Example: careless.*\| 0\.0%.*\| 50\.0%", printed)
