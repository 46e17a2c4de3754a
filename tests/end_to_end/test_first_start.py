"""What someone gets who installs Fullpass and starts it."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.live import Site
from tests.services import wait_for

ROOT = Path(__file__).parents[2]


def assert_first_start_works(site):
    with site.serving():
        front = httpx.get(site.url, timeout=60).text
        for text in ("gpt-6-astra", "Claude Code", "26.4", "69.9", "arXiv:2610.35138"):
            assert text in front
        stylesheet = httpx.get(
            site.url + re.search(r'"(/static/[^"]+\.css)"', front)[1], timeout=60
        )
        assert stylesheet.status_code == 200
        assert stylesheet.headers["Content-Type"].startswith("text/css")

        api = site.api(site.token("examples"))
        runs = api.get("runs/").json()["results"]

        def all_graded():
            statuses = {api.get(f"runs/{run['id']}/").json()["status"] for run in runs}
            assert "stalled" not in statuses, site.log
            return statuses == {"graded"}

        def board():
            return api.get("benchmarks/starter/leaderboard/").json()["results"]

        first_rows = wait_for(board, 600, "the first row")
        wait_for(all_graded, 2400, "the examples")
        rows = board()
        tasks = {
            run["model"]["name"]: api.get(f"runs/{run['id']}/tasks/").json()["results"]
            for run in runs
        }
    assert [row["model"]["name"] for row in first_rows] == ["Example: stopped early"]
    complete, partial, stopped, hard_coded = rows
    assert [row["model"]["name"] for row in rows] == [
        "Example: complete",
        "Example: partial",
        "Example: stopped early",
        "Example: hard-coded",
    ]
    assert (complete["full_pass"], complete["strict"]) == (100, 100)
    assert (partial["tasks_passed"], hard_coded["tasks_passed"]) == (4, 0)
    assert stopped["tasks_passed"] == 2
    assert stopped["missing_results"] == 10
    first_pass = {c["first_verdict"] for t in tasks["Example: hard-coded"] for c in t["criteria"]}
    assert first_pass == {"PASS"}
    assert not any(task["n_overturned"] for task in tasks["Example: partial"])


def test_the_papers_board_is_served_and_the_examples_are_graded(tmp_path):
    assert_first_start_works(Site.at(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, source):
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path / "dist", ROOT], check=True)
        [package] = (tmp_path / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", package], check=True)
    assert_first_start_works(Site.at(tmp_path, program=str(tmp_path / "venv/bin/fullpass")))
