"""An address copied from the browser, after a new version of its benchmark is loaded."""

import pytest

from tests import factories
from tests.leaderboard.boards.test_board_page import link, rows_of, text_of


@pytest.fixture
def newer(version, maintainer, tmp_path):
    factories.graded_run(version, maintainer)
    return factories.benchmark(tmp_path / "newer", tracks={"z": "Z"})


@pytest.mark.parametrize("page", ["", "map/", "grid/", "charts/", "about/", "embed/", "export.md"])
@pytest.mark.parametrize("query", ["", "track=X", "provenance=graded&grader=checks"])
def test_it_shows_the_last_version_with_rows(client, newer, page, query):
    reply = client.get(f"/b/demo/{page}?{query}")
    assert reply.status_code == 200
    assert "version 1" in text_of(reply.text)


def test_the_page_says_that_it_is_not_the_current_version_and_leads_both_ways(client, newer):
    current = client.get(link(client.get("/b/demo/"), f"version {newer.label}"))
    assert rows_of(current) == []
    assert rows_of(client.get(link(current, "See the latest board")))


def test_a_dropped_track_or_task_is_still_found_once_the_new_version_has_rows(
    client, newer, maintainer
):
    factories.graded_run(newer, maintainer, ["PP"], model="Newer")
    assert "Newer" in rows_of(client.get("/b/demo/"))[0]
    assert "Model A" in rows_of(client.get("/b/demo/?track=X"))[0]
    assert "Model A" in rows_of(client.get("/b/demo/tasks/a/"))[0]
    assert client.get("/b/demo/?track=nowhere").status_code == 400


def test_the_apis_default_stays_the_current_version(client, newer):
    assert client.get("/api/v1/benchmarks/demo/leaderboard/").json()["version"] == newer.label
