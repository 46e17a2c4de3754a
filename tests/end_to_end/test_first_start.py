"""What someone gets who installs Fullpass and starts it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.live import Site
from tests.services import wait_for

ROOT = Path(__file__).parents[2]


def board(api):
    return api.get("benchmarks/starter/leaderboard/").json()["results"]


@contextmanager
def first_start(site):
    """It gives the API once the first example is on the board."""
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
        [row] = wait_for(lambda: board(api), 600, "the first row")
        assert (row["model"]["name"], row["tasks_passed"]) == ("Example: stopped early", 2)
        yield api


def assert_every_example_is_graded(site):
    with first_start(site) as api:
        runs = api.get("runs/").json()["results"]

        def all_graded():
            statuses = {api.get(f"runs/{run['id']}/").json()["status"] for run in runs}
            assert "stalled" not in statuses, site.log
            return statuses == {"graded"}

        wait_for(all_graded, 2400, "the examples")
        rows = board(api)
        tasks = {
            run["model"]["name"]: api.get(f"runs/{run['id']}/tasks/").json()["results"]
            for run in runs
        }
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


def test_the_papers_board_is_served_and_an_example_is_graded(tmp_path):
    with first_start(Site.at(tmp_path)) as api:
        assert len(api.get("runs/").json()["results"]) == 4


@pytest.mark.slow
def test_every_example_is_graded(tmp_path):
    assert_every_example_is_graded(Site.at(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, source):
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path / "dist", ROOT], check=True)
        [package] = (tmp_path / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", package], check=True)
    site = Site.at(tmp_path, program=str(tmp_path / "venv/bin/fullpass"))
    assert_every_example_is_graded(site)
