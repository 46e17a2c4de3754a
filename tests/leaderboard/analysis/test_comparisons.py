import re

import pytest
from django.core.management import CommandError, call_command
from rest_framework.pagination import PageNumberPagination

from fullpass.startup.bundled import load_paper
from leaderboard.models import Entry, LanguageModel
from leaderboard.names import merging
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from leaderboard.views import rows
from tests import factories
from tests.factories import graded_run
from tests.leaderboard.boards.test_board_page import link, text_of


@pytest.fixture
def version(db, tmp_path):
    return factories.benchmark(tmp_path, tracks={f"t{n:02}": "XY"[n % 2] for n in range(12)})


@pytest.fixture
def row(version, maintainer):
    def publish(finished, track="all", **tags):
        run = graded_run(version, maintainer, ["PP"] * finished + ["PF"] * (12 - finished), **tags)
        return run.assessment.entries.get(task_set__key=track).row_id

    return publish


def compare(client, a, b):
    return client.get("/api/v1/compare/", {"a": a, "b": b}).json()


def test_a_wide_gap_is_called_real_and_its_tasks_are_listed(row, client):
    a, b = row(2), row(10, harness="Other")
    reply = compare(client, a, b)
    gap = reply["full_pass"]
    assert (gap["a_only"], gap["b_only"], gap["test"], gap["p_value"]) == (0, 8, "mcnemar", 2 / 256)
    assert (gap["difference"], reply["strict"]["difference"]) == pytest.approx((-200 / 3, -100 / 3))
    assert reply["sentence"].startswith(
        "Model A in Other 1.0 is 66.7 points ahead of Model A in Harness H 1.0 in full-task "
        "completion. That is a real lead"
    )
    assert reply["tasks_to_settle"] is None
    assert [task["task"] for task in reply["tasks"]] == [f"t{n:02}" for n in range(2, 10)]
    assert reply["warnings"] == []
    assert reply["sentence"] in text_of(client.get("/compare/", {"row": [a, b]}).text)


def test_a_narrow_gap_is_not_and_changing_two_things_is_warned_of(row, client):
    reply = compare(client, row(5), row(7, model="B", harness="Other"))
    assert reply["sentence"].startswith("B in Other 1.0 is 16.7 points ahead of Model A")
    assert "too close to call" in reply["sentence"]
    assert f"about {reply['tasks_to_settle']} tasks like these" in reply["sentence"]
    assert "both model and harness" in reply["warnings"][0]


def test_repeats_are_averaged_within_a_task(row, client):
    row(12)
    gap = compare(client, row(0), row(0, model="B"))["full_pass"]
    assert (gap["difference"], gap["test"], gap["a_only"]) == (50, "sign_flip", 12)


def test_the_command_reads_the_apis_pages_with_coverage_and_links(
    version, maintainer, client, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(PageNumberPagination, "page_size", 7)
    runs = {}
    for side, finished in (("base", 12), ("new", 6)):
        runs[side] = graded_run(version, maintainer, ["PP"] * finished + ["PF"] * (12 - finished))
        (tmp_path / side).mkdir()
        for page in "12":
            reply = client.get(f"/api/v1/runs/{runs[side].id}/tasks/", {"page": page})
            (tmp_path / side / f"{page}.json").write_bytes(reply.content)
    call_command("compare", tmp_path / "base", tmp_path / "new", "--markdown")
    printed = capsys.readouterr().out
    assert "| 1 | 50.0% | 75.0% |" in printed
    assert (
        f"/{runs['base'].assessment_id}/beside/{runs['new'].assessment_id}/tasks/t06/)" in printed
    )
    with pytest.raises(CommandError, match="save all the pages"):
        call_command("compare", tmp_path / "base/1.json", tmp_path / "new/1.json")


def test_rows_that_do_not_compare_are_refused_with_the_reason(row, client):
    load_paper()
    cited = Entry.objects.filter(provenance="published", task_set__key="all")[:2]
    ours = row(1)
    for pair, reason in [
        ((ours, row(2, model="B", track="X")), "different tasks"),
        ((ours, row(2, model="C", grader="other")), "different graders"),
        ([entry.row_id for entry in cited], "per-task results"),
        ((ours, "nonsense"), "id of a row"),
    ]:
        assert reason in compare(client, *pair)["errors"][0]["message"]
        page = client.get("/compare/", {"row": pair})
        assert (page.status_code, reason in page.text) == (400, True)


def test_the_grid_finds_effects_and_flips_and_leaves_empty_cells_empty(row, client):
    for model, harness, finished in [("M", "H", 11), ("M", "K", 1), ("N", "H", 5), ("N", "K", 6)]:
        row(finished, model=model, harness=harness)
    row(3, model="Alone", harness="H")
    response = client.get("/b/demo/grid/")
    grid = response.context["grid"]
    assert "M does 83.3 points better in H 1.0 than in K 1.0" in response.text
    assert "N does 8.3 points better in K 1.0 than in H 1.0. That is too close" in text_of(
        response.text
    )
    assert grid.effects[0].full_pass.p_value == 2 * grid.effects[0].p_alone
    assert [[cell.model.name for cell in pair] for pair in grid.flips[0]] == [
        ["M", "N"],
        ["N", "M"],
    ]
    assert grid.flip_count == 1
    assert grid.lines[-1][1][1].rows == 0


def test_the_papers_harness_study_stands_apart_with_its_unknown_cells(db, client):
    load_paper()
    grid, study = client.get("/b/co-design-bench/grid/").text.split('id="harness-study"')
    assert ("74.9" in grid, "69.9" in study) == (False, False)
    assert ("74.9" in study, "56.0" in study, study.count(">unknown<")) == (True, True, 10)
    assert client.get("/b/co-design-bench/grid/", {"track": "nope"}).status_code == 400


def test_a_gap_is_not_credited_to_the_harness_when_settings_differ_too(row, client):
    a, b = row(12, settings={"effort": "high"}), row(0, harness="Other")
    assert "settings" in compare(client, a, b)["warnings"][0]
    assert "Settings differ too" in client.get("/b/demo/grid/").text


def test_nor_when_submitters_differ_and_no_two_rows_share_one(row, version, client):
    other = factories.user("other", maintainer=True)
    row(12)
    graded_run(version, other, ["PP"] * 6 + ["FF"] * 6, harness="Other")
    assert "Submitters differ too" in client.get("/b/demo/grid/").text
    row(0, harness="Other")
    [effect] = client.get("/b/demo/grid/").context["grid"].effects
    assert effect.other.full_pass == 0
    assert effect.doubts == []


def test_the_grid_never_averages_a_harnesss_versions(row, client):
    row(9, harness_version="2.0"), row(3, harness_version="1.0")
    page = client.get("/b/demo/grid/").text
    [cell] = map(text_of, re.findall(r"<td[^>]*data-cell.*?</td>", page, re.S))
    assert re.findall(r"([\d.]+)% completion.*?version (\S+)", cell) == [
        ("75.0", "2.0"),
        ("25.0", "1.0"),
    ]
    assert "does 50.0 points better in Harness H 2.0 than in Harness H 1.0" in page


def test_nor_two_quoted_sources(version, client):
    for figure, source in ((75, "One paper"), (25, "Another")):
        publish_cited(version, Tags("M", "H"), [CitedFigures("all", figure)], Citation(source))
    text = text_of(client.get("/b/demo/grid/").text)
    assert re.search("75.0% .*quoted from One paper.* 25.0% .*quoted from Another", text)
    assert "50.0" not in text


def test_a_lead_that_only_the_correction_undoes_says_so_on_both_pages(row, client):
    row(9), row(3, harness="Other"), row(5, model="B"), row(4, model="B", harness="Other")
    grid = client.get("/b/demo/grid/")
    assert "Its own comparison looks at this pair alone, and finds a real lead" in grid.text
    assert grid.context["grid"].effects[0].full_pass.interval[0] < 0
    assert "too close to call (p = 0.062 after correcting for 2 pairs)" in grid.text
    assert "asks for more evidence" in client.get(link(grid, "Compare by task")).text


def test_a_gap_that_is_too_close_to_call_has_zero_in_its_interval(row, client):
    a, b = row(9), row(4, model="B")
    reply = compare(client, a, b)
    assert reply["full_pass"]["interval"][0] < 0
    assert "too close to call (p = 0.062)." in reply["sentence"]
    page = text_of(client.get("/compare/", {"a": a, "b": b}).text)
    assert "it would fail a regression gate" in page


def test_a_row_too_close_to_call_could_rank_first(db, tmp_path, maintainer, client):
    version = factories.benchmark(tmp_path, tracks=dict.fromkeys("abcd", "X"))
    graded_run(version, maintainer, ["PP"] * 4)
    graded_run(version, maintainer, ["FF"] * 4, model="B")
    page = client.get("/b/demo/").text
    assert "Too close to call" in page
    assert page.count(">1\N{EN DASH}2<") == 2


def test_repeats_tell_of_these_tasks_and_not_of_others(row, client):
    for _ in range(3):
        a, b = row(9), row(6, harness_version="2.0")
    assert compare(client, a, b)["p_on_these_tasks"] == pytest.approx(1 / 20**3)
    page = text_of(client.get("/compare/", {"a": b, "b": a}).text)
    these, others = page.split("Would it be worse on other tasks like them?")
    assert "Harness H 2.0 did, by more than luck between runs" in these
    assert "too close to call (p = 0.250)" in others


def test_a_comparisons_link_outlives_a_merge(row, client, maintainer):
    a, b = row(9), row(2, model="B", harness="Other")
    row(5, model="C")
    merging.merge(*(LanguageModel.objects.get(slug=slug) for slug in "bc"), maintainer)
    assert compare(client, a, b)["b"]["model"]["name"] == "C"
    assert client.get("/compare/", {"a": a, "b": b}).status_code == 200


def test_the_page_lists_differing_tasks_a_page_at_a_time(row, client, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_PER_PAGE", 5)
    first = client.get("/compare/", {"row": [row(2), row(10, harness="Other")]})
    assert first.text.count("data-task") == 5
    assert client.get(f"/compare/{link(first, 'Next')}").text.count("data-task") == 3
