import re

import pytest

from leaderboard import publishing
from tests import factories
from tests.leaderboard.boards.test_board_page import HOSTILE, link, rows_of

MAP = "/b/demo/map/"


@pytest.fixture
def runs(db, tmp_path, maintainer):
    version = factories.benchmark(
        tmp_path, tracks=dict.fromkeys(["easy", "one", "near", "hard"], "")
    )
    results = {
        "Best": {"easy": "PPPP", "one": "PPPP", "near": "PPPF", "hard": "FFFF"},
        HOSTILE: {"easy": "PPPP", "one": "FFFF", "near": "PPFF", "hard": "FFFF"},
    }
    keys = [task.key for task in version.tasks.all()]
    return [
        factories.graded_run(version, maintainer, [by_task[key] for key in keys], model=model)
        for model, by_task in results.items()
    ]


def cells(page):
    lines = re.findall(r"<tr data-task>.*?>([^<]+)</a>(.*?)</tr>", page.text)
    return {key: re.findall(r'<a class="(\w+)" href="(.*?)"', rest) for key, rest in lines}


def test_tasks_are_sorted_by_difficulty_with_each_rows_state(client, runs):
    page = client.get(MAP)
    assert [(key, [state for state, _ in line]) for key, line in cells(page).items()] == [
        ("hard", ["no", "no"]),
        ("near", ["near", "no"]),
        ("one", ["yes", "no"]),
        ("easy", ["yes", "yes"]),
    ]
    assert HOSTILE in rows_of(page)[1]
    assert "<img src=x" not in page.text


@pytest.mark.parametrize(
    ("group", "keys"),
    [
        ("Nobody finishes", ["hard", "near"]),
        ("Only one row finishes", ["one"]),
        ("Nearly finished", ["near"]),
        ("Everybody finishes", ["easy"]),
    ],
)
def test_a_group_lists_its_tasks(client, runs, group, keys):
    assert list(cells(client.get(MAP + link(client.get(MAP), group)))) == keys


def test_a_cell_leads_to_its_evidence_while_its_run_is_public(client, runs):
    _, url = cells(client.get(MAP))["near"][0]
    assert client.get(url).url == f"{runs[0].assessment.get_absolute_url()}tasks/near/"
    publishing.withdraw(runs[0], None)
    assert client.get(url).status_code == 404


def test_a_cell_of_repeats_lists_each_public_run(client, runs, maintainer):
    version, again = runs[0].version, {"model": "Best", "verdicts": ["PPPP"] * 4}
    second = factories.graded_run(version, maintainer, **again)
    factories.graded_run(version, maintainer, publish=False, **again)
    state, url = cells(client.get(MAP))["hard"][0]
    assert state == "some"
    assert re.findall(r'href="(/assessments/[^/]*/)tasks/hard/"', client.get(url).text) == [
        run.assessment.get_absolute_url() for run in (runs[0], second)
    ]


def test_a_map_with_nothing_to_show_says_why(client, runs):
    assert "No row matches" in client.get(MAP, {"q": "nobody"}).text
    assert "No per-task results" in client.get(MAP, {"provenance": "published"}).text
    assert client.get(MAP, {"show": "other"}).status_code == 400
