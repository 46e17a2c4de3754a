import re

import pytest
from django.core.cache import cache

from fullpass.startup.bundled import load_paper
from leaderboard.models import LanguageModel
from leaderboard.names import merging
from tests import factories
from tests.leaderboard.boards.test_board_page import HOSTILE, link, rows_of, text_of

API = "/api/v1/benchmarks/demo/leaderboard/"


@pytest.fixture
def three_rows(version, maintainer):
    for verdicts, model, harness, settings in (
        (("PP", "PP", "PP"), "Alpha", "North", {"mode": "agentic", "effort": "high"}),
        (("PP", "PP", "FF"), "Beta", "North", {"mode": "single_pass"}),
        (("PP", "FF", "FF"), "Beta", "South", {}),
    ):
        factories.graded_run(
            version, maintainer, verdicts, model=model, harness=harness, settings=settings
        )


def headline_of(response):
    return text_of(re.search(r'<p class="headline">.*?</div>', response.text, re.S)[0])


def test_filters_hide_rows_and_change_nothing_else_on_the_page_or_in_the_api(client, three_rows):
    everything = client.get(API).json()["results"]
    for query, ranks in {
        "model=beta": [2, 3],
        "model=OpenAI/BETA": [2, 3],
        "harness=south": [3],
        "mode=agentic": [1],
        "mode=single_pass": [2],
        "q=HIGH": [1],
        "q=north+bet": [2],
        "q=north+1-0": [1, 2],
        "model=beta&harness=north": [2],
        "model=nobody": [],
        "model=%00&q=%00": [],
    }.items():
        page = client.get(f"/b/demo/?{query}")
        assert [int(row.split()[0]) for row in rows_of(page)] == ranks, query
        assert f"Showing {len(ranks)} of 3 rows" in page.text
        assert headline_of(page).startswith("Alpha in North 1.0 finishes 100.0% of the tasks")
        reply = client.get(link(page, "This board in the API")).json()
        assert reply["results"] == [everything[rank - 1] for rank in ranks], query
        assert reply["count"] == len(ranks)


def test_a_filter_follows_a_merged_name(client, three_rows, maintainer):
    merging.merge(*(LanguageModel.objects.get(slug=s) for s in ("alpha", "beta")), maintainer)
    assert client.get(API, {"model": "alpha"}).json()["count"] == 3


def test_an_unknown_mode_is_refused_and_hostile_filters_stay_text(client, three_rows):
    assert client.get(API, {"mode": "x"}).json()["errors"][0]["code"] == "unknown_mode"
    page = client.get("/b/demo/", dict.fromkeys(("q", "model", "harness"), HOSTILE))
    assert "No row matches" in page.text
    assert "<img src=x" not in page.text


def test_queries_add_nothing_to_the_cache(client, three_rows):
    client.get(API, {"track": "X"})
    keys = set(cache._cache)
    assert keys
    for query in ({"q": "a"}, {"model": "b"}, {"provenance": "GRADED"}, {"sort": "-Full_Pass"}):
        assert client.get(API, {"track": "x", **query}).status_code == 200
    assert set(cache._cache) == keys


def test_the_navigation_keeps_the_query_and_the_grid_holds_every_row(client, three_rows):
    address = link(client.get("/b/demo/?track=X&model=alpha&page=1"), "Harnesses")
    query = "version=1&track=X&provenance=graded&grader=checks&model=alpha"
    assert address == f"/b/demo/grid/?{query}"
    filtered = client.get(address)
    assert filtered.text.count("data-cell") == 3
    assert "filters do not apply" in filtered.text
    assert link(filtered, "Ranking") == f"/b/demo/?{query}"


def test_two_ticked_rows_lead_to_their_comparison_and_on_to_a_task(client, three_rows):
    ticks = re.findall(r'name="row" value="(.*?)"', client.get("/b/demo/").text)
    comparison = client.get("/compare/", {"row": ticks[:2]})
    assert "Count, in task c." in client.get(link(comparison, "c<")).text


def test_the_papers_headline_is_qualified_and_its_rows_cannot_be_ticked(client, db):
    load_paper()
    page = client.get("/?sort=strict")
    headline = headline_of(page)
    assert "gpt-6-astra in Claude Code finishes 26.4% of the tasks, and meets 69.9%" in headline
    assert "too close to call against opus-5." in headline
    assert "on this board\u2019s 273 tasks only" in headline
    assert 'name="row"' not in page.text
    assert "a paired test needs per-task results" in page.text


def test_the_headline_tells_a_clear_lead_from_a_shared_one(client, maintainer, tmp_path):
    version = factories.benchmark(tmp_path, tracks=dict.fromkeys("abcdef", "X"))
    factories.graded_run(version, maintainer, ["PP"] * 6)
    assert "lead" not in headline_of(client.get("/"))
    factories.graded_run(version, maintainer, ["FF"] * 6, model="B")
    assert "Its lead is larger than chance would explain" in headline_of(client.get("/"))
    factories.graded_run(version, maintainer, ["PP"] * 6, model="C")
    assert "It shares the lead with Model A." in headline_of(client.get("/"))


def test_repeats_show_their_spread_apart_from_the_interval(client, version, maintainer):
    factories.graded_run(version, maintainer, ("PP", "PF", "FF"))
    [single] = client.get(API, {"track": "X"}).json()["results"]
    assert (single["full_pass_spread"], single["strict_spread"]) == (None, None)
    assert "runs 0" not in rows_of(client.get("/b/demo/"))[0]

    factories.graded_run(version, maintainer, ("PF", "FF", "FF"))
    [row] = client.get(API, {"track": "X"}).json()["results"]
    assert (row["full_pass_spread"], row["strict_spread"]) == ([0, 50], [25, 75])
    [shown] = rows_of(client.get("/b/demo/?track=X"))
    assert re.search(r"runs 0.0.50.0 Completion could be .* runs 25.0.75.0", shown)


@pytest.mark.parametrize("search", ["opus 4.7", "opus-4.7", "Opus 4_7", "claude opus 4 7"])
def test_a_search_ignores_how_a_name_is_punctuated(client, version, maintainer, search):
    for model in ("claude-opus-4-7", "claude-opus-4-6"):
        factories.graded_run(version, maintainer, model=model)
    [row] = rows_of(client.get("/b/demo/", {"q": search}))
    assert "claude-opus-4-7" in row
