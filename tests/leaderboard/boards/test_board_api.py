import pytest

from fullpass.startup.bundled import load_paper
from leaderboard.publishing import withdraw
from tests import factories
from tests.factories import graded_run


def board(client, slug="demo", **query):
    return client.get(f"/api/v1/benchmarks/{slug}/leaderboard/", query).json()


def names(reply):
    return [row["model"]["slug"] for row in reply["results"]]


def test_the_papers_figures_are_cited_as_published(db, client):
    load_paper()
    reply = board(client, "co-design-bench")
    top = reply["results"][0]
    assert (reply["provenance"], reply["grader"], reply["count"]) == ("published", None, 10)
    assert top["model"]["name"] == "gpt-6-astra"
    assert top["harness"] == {"slug": "claude-code", "name": "Claude Code", "version": "unknown"}
    assert (top["full_pass"], top["strict"], top["graded"]) == (26.4, 69.9, 75.3)
    assert (top["tasks_passed"], top["tasks"], top["strict_interval"]) == (72, 273, None)
    assert top["full_pass_interval"] == pytest.approx([21.5, 31.9], abs=0.05)
    assert "arXiv:2610.35138" in top["citation"]
    assert board(client, "co-design-bench", track="me")["results"][0]["tasks_passed"] == 41


def test_the_two_metrics_order_the_papers_models_differently(db, client):
    load_paper()
    assert names(board(client, "co-design-bench"))[3:5] == ["kimi-k3", "qwen3.8-27b"]
    assert names(board(client, "co-design-bench", sort="strict"))[3:5] == ["qwen3.8-27b", "kimi-k3"]


def test_equal_completion_shares_a_rank_and_coverage_orders_it(version, maintainer, client):
    graded_run(version, maintainer, ["PP", "FF", "FF"], model="low")
    graded_run(version, maintainer, ["PP", "PF", "PF"], model="wide")
    graded_run(version, maintainer, ["PF", "PF", "PF"], model="none")
    reply = board(client)
    assert names(reply) == ["wide", "low", "none"]
    assert [row["rank"] for row in reply["results"]] == [1, 1, 3]


def test_two_graders_are_never_ranked_together(version, maintainer, client):
    graded_run(version, maintainer, model="first")
    graded_run(version, maintainer, model="second", grader="other")
    assert (board(client)["grader"], names(board(client))) == ("checks", ["first"])
    assert names(board(client, grader="other")) == ["second"]


def test_two_versions_are_never_ranked_together(version, maintainer, client, tmp_path):
    graded_run(version, maintainer, model="old")
    factories.benchmark(tmp_path / "next", tracks={"a": "X"})
    assert (board(client)["version"], names(board(client))) == ("2", [])
    assert names(board(client, version="1")) == ["old"]


def test_a_change_shows_on_the_next_request(version, maintainer, client):
    assert names(board(client)) == []
    run = graded_run(version, maintainer)
    assert names(board(client)) == ["model-a"]
    withdraw(run, maintainer)
    assert names(board(client)) == []


@pytest.mark.parametrize("parameter", ["version", "track", "provenance", "grader", "sort"])
def test_an_unknown_value_is_refused_by_name(version, client, parameter):
    response = client.get("/api/v1/benchmarks/demo/leaderboard/", {parameter: "nope\0"})
    assert response.status_code == 400
    assert [error["path"] for error in response.json()["errors"]] == [parameter]


@pytest.mark.parametrize("path", ["benchmarks/nope/leaderboard/", "nope/", "runs/1/"])
def test_a_404_has_the_shape_of_every_error(db, client, path):
    response = client.get(f"/api/v1/{path}")
    assert response.status_code == 404
    assert response.json()["errors"][0].keys() == {"code", "message", "path"}


def test_benchmarks_are_listed_with_their_tracks(version, client):
    [listed] = client.get("/api/v1/benchmarks/").json()["results"]
    assert [(t["key"], t["tasks"]) for t in listed["tracks"]] == [("all", 3), ("X", 2), ("Y", 1)]


def test_a_graders_board_outlasts_its_last_row(version, maintainer, client):
    run = graded_run(version, maintainer)
    graded_run(version, maintainer, model="second", grader="other")
    withdraw(run, maintainer)
    assert (board(client)["grader"], board(client, grader="checks")["count"]) == ("checks", 0)
