import html
import re

import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags

from fullpass.startup.bundled import load_paper
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from leaderboard.views import rows
from tests import factories

HOSTILE = '<img src=x onerror="alert(1)">'


def text_of(markup):
    return " ".join(html.unescape(strip_tags(markup)).split())


def rows_of(response):
    return [text_of(row) for row in re.findall(r"<tr data-row.*?</tr>", response.text, re.S)]


def link(response, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{label}', response.text)[1])


def test_the_front_page_is_the_papers_board_and_sets_no_cookie(client, db):
    load_paper()
    response = client.get("/")
    for expected in (
        "gpt-6-astra",
        "Claude Code",
        "26.4%",
        "72 of 273",
        "69.9%",
        "75.3 with partial credit",
        "quoted from Wei et al.",
    ):
        assert expected in rows_of(response)[0]
    assert "arXiv:2610.35138" in response.text
    assert "not a sample of everyday requests" in response.text
    assert not response.cookies


@pytest.mark.parametrize("query", ["", "track=X", "track=Y", "sort=strict", "sort=graded"])
def test_each_row_has_the_completion_coverage_and_harness_of_its_json(
    client, version, maintainer, query
):
    factories.graded_run(version, maintainer)
    factories.graded_run(version, maintainer, ("PF", "PF", "PP"), model="B", harness="Other")
    response = client.get(f"/b/demo/?{query}")
    expected = client.get(link(response, "JSON")).json()["results"]
    assert len(expected) == 2
    assert "Full-task completion" in response.text
    assert "Criterion coverage" in response.text
    for shown, row in zip(rows_of(response), expected, strict=True):
        assert f"in {row['harness']['name']} {row['harness']['version']}" in shown
        assert re.findall(r"([\d.]+)%", shown) == [f"{row[m]:.1f}" for m in ("full_pass", "strict")]


def test_unknown_coverage_is_not_reported_and_zero_is_zero(client, version, maintainer):
    publish_cited(version, Tags("M", "H"), [CitedFigures("all", 50)], Citation("A paper"))
    factories.graded_run(version, maintainer, ("FF", "FF", "FF"))
    cited = client.get("/b/demo/?provenance=published")
    assert "not reported" in rows_of(cited)[0]
    assert 'class="met"' not in cited.text
    assert re.findall(r"([\d.]+)%", rows_of(client.get("/b/demo/"))[0]) == ["0.0", "0.0"]


def test_a_row_leads_to_each_public_run_and_to_no_other(client, version, maintainer):
    public = [factories.graded_run(version, maintainer)]
    assert link(client.get("/b/demo/"), "1 run by keeper") == public[0].get_absolute_url()
    public.append(factories.graded_run(version, maintainer))
    private = factories.graded_run(version, maintainer, publish=False)
    runs = client.get(link(client.get("/b/demo/"), "mean of 2 runs by keeper"))
    assert all(run.get_absolute_url() in runs.text for run in public)
    assert str(private.id) not in runs.text


def test_both_metrics_and_the_interval_are_drawn_on_one_scale(client, version, maintainer):
    factories.graded_run(version, maintainer)
    [bars] = re.findall(r'<span class="bars".*?</span>', client.get("/b/demo/").text)
    assert "--done:33.3;--low:6.1;--high:79.2" in bars
    assert "--met:50.0" in bars


def test_hostile_names_stay_text_in_the_table(client, version, maintainer):
    names = dict.fromkeys(("model", "harness", "harness_version"), HOSTILE)
    factories.graded_run(version, maintainer, settings={"effort": HOSTILE}, **names)
    response = client.get("/b/demo/")
    assert "<img src=x" not in response.text
    assert rows_of(response)[0].count(HOSTILE) == 4


@pytest.mark.parametrize("name", ["version", "track", "provenance", "grader", "sort", "page"])
def test_a_bad_value_is_refused_by_name(client, version, name):
    response = client.get("/b/demo/", {name: HOSTILE})
    assert response.status_code == 400
    assert f'no {name} "{HOSTILE}"' in text_of(response.text)
    assert "<img src=x" not in response.text


def test_pages_keep_the_query_and_the_ranks(client, version, maintainer, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_PER_PAGE", 1)
    factories.graded_run(version, maintainer, ("PP", "PP", "FF"), model="Better")
    factories.graded_run(version, maintainer, ("FF", "FF", "PP"), model="Worse")
    following = link(client.get("/b/demo/?track=X"), "Next")
    [row] = rows_of(client.get(f"/b/demo/{following}"))
    assert re.match(r"2 .*Worse.*0 of 2", row)


def test_empty_states_say_what_to_do(client, db, tmp_path):
    assert '<a href="/maintain/">' in client.get("/").text
    factories.benchmark(tmp_path)
    assert link(client.get("/"), "Submit a run") == "/submit/?benchmark=demo"


def test_the_error_page_needs_no_request_or_database():
    assert "It broke." in render_to_string("error.html", {"title": "Oh", "message": "It broke."})
