import re

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fullpass.startup.bundled import load_paper
from leaderboard.models import Entry, LanguageModel
from leaderboard.names import merging
from leaderboard.views import rows
from tests import factories
from tests.leaderboard.boards.test_board_page import HOSTILE, link, rows_of, text_of


def lines(response, kind):
    return [text_of(row) for row in re.findall(rf"<tr data-{kind}.*?</tr>", response.text, re.S)]


@pytest.fixture
def _runs(version, maintainer):
    factories.graded_run(version, maintainer, ("PP", "PH", "FF"))
    factories.graded_run(version, maintainer, ("PP", "PF", "PP"))
    factories.graded_run(version, maintainer, ("PF", "FF", "PP"), model="B", harness="Other")
    factories.graded_run(version, maintainer, ("PP", "FP", "PP"), model="Secret", publish=False)


@pytest.mark.usefixtures("_runs")
def test_a_name_shows_its_rows_board_by_board_with_each_boards_rank(client, version, maintainer):
    factories.graded_run(version, maintainer, model="B", harness="Other", grader="second")
    board = client.get("/b/demo/")
    for label in ("B<", "Other<"):
        page = client.get(link(board, label))
        # Three task sets for each of two graders.
        assert page.text.count("data-board") == len(rows_of(page)) == 6
        assert rows_of(page)[0] == rows_of(board)[1].replace(
            " Too close to call against the leader", ""
        )
        assert rows_of(page)[0].startswith("2 ")


@pytest.mark.usefixtures("_runs")
def test_only_public_names_have_a_page_and_every_alias_leads_to_it(client, maintainer):
    for address in ("/models/secret/", "/models/nobody/", "/harnesses/%00/"):
        assert client.get(address).status_code == 404
    assert client.get("/harnesses/Harness H/").url == "/harnesses/harness-h/"
    merging.merge(*(LanguageModel.objects.get(slug=s) for s in ("b", "model-a")), maintainer)
    assert client.get("/models/b/").url == "/models/model-a/"


@pytest.mark.usefixtures("_runs")
def test_the_task_list_counts_the_rows_that_finish_each_task(client, monkeypatch):
    assert lines(client.get("/b/demo/about/"), "task") == [
        "a X Count, in task a. 1 of 2",
        "b X Count, in task b. 0 of 2",
        "c Y Count, in task c. 1 of 2 and 1 in some runs",
    ]
    assert lines(client.get("/b/demo/about/?track=Y"), "task")[0].endswith("1 in some runs")
    monkeypatch.setattr(rows, "ROWS_PER_PAGE", 1)
    assert lines(client.get("/b/demo/about/?page=2"), "task") == ["b X Count, in task b. 0 of 2"]


def test_a_cited_benchmark_has_caveats_and_caps_but_no_tasks(client, db):
    load_paper()
    text = text_of(client.get("/b/co-design-bench/about/").text)
    for expected in ("not a sample of everyday", "3 hours and 120 turns", "but not which"):
        assert expected in text
    assert "Download" not in text


@pytest.mark.usefixtures("_runs")
def test_a_task_shows_each_published_row_with_its_harness_and_both_metrics(client):
    first, second = rows_of(client.get("/b/demo/tasks/c/?track=X"))
    assert re.match(r"B in Other 1.0 .*Finished 100% of criteria 33.3% completion 50.0% cov", first)
    assert re.match(r"Model A in Harness H 1.0 .*50% of runs 50% of criteria", second)
    assert "No per-task results" in client.get("/b/demo/tasks/c/?provenance=published").text
    assert client.get("/b/demo/tasks/d/").status_code == 404
    assert client.get("/b/demo/tasks/%00/").status_code == 404


@pytest.mark.usefixtures("_runs")
def test_only_maintainers_see_which_hidden_criteria_block_a_task(client_of, maintainer, submitter):
    page = client_of(maintainer).get("/b/demo/tasks/b/")
    assert lines(page, "blocker") == [
        f"2. The page says two. {factories.SECRET} 2 3",
        f"1. The page says one. {factories.SECRET} 0 1",
    ]
    assert "private" in page["Cache-Control"]
    for viewer in (None, submitter):
        page = client_of(viewer).get("/b/demo/tasks/b/")
        assert factories.SECRET not in page.text
        assert not lines(page, "blocker")


def test_anyone_sees_which_public_criteria_block_a_task(client, maintainer, tmp_path):
    factories.graded_run(factories.benchmark(tmp_path, public=True), maintainer)
    assert len(lines(client.get("/b/demo/tasks/b/"), "blocker")) == 1


def test_hostile_names_stay_text(client, version, maintainer):
    run = factories.graded_run(version, maintainer, model=HOSTILE, harness=HOSTILE)
    slug = run.model.slug
    for address in (f"/models/{slug}/", f"/harnesses/{slug}/", "/b/demo/tasks/a/"):
        page = client.get(address)
        assert HOSTILE in rows_of(page)[0]
        assert "<img src=x" not in page.text


def test_queries_do_not_grow_with_runs_or_rows(client_of, version, maintainer):
    client = client_of(maintainer)
    addresses = ["/models/model-a/", "/harnesses/harness-h/", "/b/demo/about/", "/b/demo/tasks/b/"]
    addresses += ["/boards/", "/b/demo/map/"]

    def queries(address):
        cache.clear()
        with CaptureQueriesContext(connection) as made:
            assert client.get(address).status_code == 200
        return len(made)

    addresses += ["/b/demo/", "/b/demo/?q=model&harness=harness-h"]
    for label in "01":
        factories.graded_run(version, maintainer, harness_version=label)
    before = list(map(queries, addresses))
    for label in "123":
        factories.graded_run(version, maintainer, harness_version=label)
        factories.graded_run(version, maintainer, model=label)
    assert list(map(queries, addresses)) == before


def test_a_task_of_a_row_without_coverage_says_so(client, version, maintainer):
    factories.graded_run(version, maintainer)
    Entry.objects.update(strict=None, task_shares={"full_pass": [1.0, 0.0, 0.0], "strict": None})
    assert "Finished coverage not reported" in rows_of(client.get("/b/demo/tasks/a/"))[0]
