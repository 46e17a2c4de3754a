"""Cost, time and tokens, and which rows cannot be told from the leader."""

import csv
import io
import re

import pytest
from rest_framework import serializers

from leaderboard.analysis import leads, task_maps
from leaderboard.api.serializers import EntrySerializer, entry_data
from leaderboard.exports import wording
from leaderboard.models import Entry
from leaderboard.names import merging
from tests import factories
from tests.leaderboard.boards.test_board_filters import headline_of
from tests.leaderboard.boards.test_board_page import link, rows_of, text_of

API, TASKS = "/api/v1/benchmarks/demo/leaderboard/", 20


@pytest.fixture
def row(db, tmp_path, maintainer):
    version = factories.benchmark(tmp_path, tracks={f"t{n:02}": "" for n in range(TASKS)})

    def publish(model, finished, cost=None, known=TASKS, **more):
        verdicts = ["PP"] * finished + ["PF"] * (TASKS - finished)
        entry = factories.graded_run(
            version, maintainer, verdicts, model=model
        ).assessment.entries.get()
        if cost:
            basis = {"attempts": TASKS, "known_for": {"cost_per_task": known}, "source": "parsed"}
            entry.effort = {"cost_per_task": cost, **basis, **more}
            entry.save()
        return entry

    return publish


@pytest.mark.parametrize(
    ("finished", "known", "expected"),
    [(10, TASKS, 3.0), (0, TASKS, None), (10, TASKS - 1, 3.0), (10, TASKS - 2, None)],
)
def test_cost_per_finished_task_is_all_the_cost_over_the_tasks_finished(
    client, row, finished, known, expected
):
    row("A", finished, 1.5, known)
    assert client.get(API).json()["results"][0]["effort"]["cost_per_finished_task"] == expected


def test_by_cost_the_cheapest_is_first_the_unknown_last_and_ranks_stay(client, row):
    row("Dear", 18, 4), row("Unknown", 17), row("Patchy", 16, 0.1, known=2), row("Cheap", 9, 1)
    page = client.get(link(client.get("/b/demo/"), "Cost"))
    assert [line.split()[0] for line in rows_of(page)] == ["4", "1", "2", "3"]
    assert rows_of(page)[0].endswith("$1.00 $2.22")
    assert "from 10% of tasks" in rows_of(page)[3]
    assert [r["rank"] for r in client.get(API, {"sort": "cost_per_task"}).json()["results"]] == [
        4,
        1,
        2,
        3,
    ]


def test_a_board_with_no_costs_has_no_such_column(client, row):
    row("A", 10)
    assert 'class="spent' not in client.get("/b/demo/").text


def test_an_estimate_is_marked_with_its_date_on_the_page_in_exports_and_in_comparisons(client, row):
    a, b = row("A", 10, 1.5, cost_estimated_for=TASKS, prices_as_of="2026-01-02"), row("B", 9, 2)
    for url in ("/b/demo/", "/b/demo/export.md", f"/compare/?a={a.row_id}&b={b.row_id}"):
        assert "\N{ALMOST EQUAL TO}" in client.get(url).text, url
        assert "list prices of 2026-01-02" in client.get(url).text, url
    first, _ = csv.DictReader(io.StringIO(client.get("/b/demo/export.csv").text))
    assert first["cost_per_finished_task_usd"] == "3.0"
    assert "estimated" in first["caveats"]


def test_the_cheapest_close_row_is_named_with_the_interval_of_its_gap(client, row):
    row("Leader", 18, 4), row("Close", 17, 3), row("Thrifty", 15, 1), row("Far", 4, 0.1)
    page = client.get("/b/demo/")
    assert "too close to call against Close and Thrifty." in headline_of(page)
    assert ["Too close" in line for line in rows_of(page)] == [False, True, True, False]
    [cheapest] = [
        c for c in re.findall(r"<tr data-choice.*?</tr>", page.text, re.S) if "Cheapest" in c
    ]
    assert re.match(
        r"Thrifty in Harness H .* \u221215.0 \u221232.7 to \+5.5 \$1.33 \$1.00 per task",
        text_of(cheapest),
    )
    assert "That does not make them equal" in page.text


def test_the_paired_test_decides_and_not_the_overlap_of_intervals(client, row):
    leader, behind = row("Leader", 14), row("Behind", 8)
    assert behind.full_pass_interval[1] > leader.full_pass_interval[0]
    assert "larger than chance" in headline_of(client.get("/b/demo/"))


def test_rows_past_those_tested_are_not_called_beaten_in_silence(client, row, monkeypatch):
    monkeypatch.setattr(leads, "TESTED_ROWS", 1)
    row("A", 14), row("B", 13), row("C", 12)
    assert "rows were tested" in headline_of(client.get("/b/demo/"))


def test_a_rows_data_is_what_its_serializer_declares(row):
    row("A", 10), row("B", 10, 2, known=5, median_turns=3, cost_estimated_for=5)
    for entry in Entry.objects.all():
        declared = serializers.Serializer.to_representation(EntrySerializer(), entry)
        assert entry_data(entry) == declared | {"caveats": wording.exported_caveats(entry)}


def lines_for_budgets(page):
    return [text_of(line) for line in re.findall(r"<tr data-budget.*?</tr>", page.text, re.S)]


def test_a_clear_leader_still_leaves_a_choice_for_each_budget(client, row):
    row("Leader", 20, 4), row("Dear", 10, 3), row("Middle", 8, 1), row("Cheap", 4, 0.1)
    row("Unknown", 2)
    page = client.get("/b/demo/")
    assert [line.split()[0] for line in lines_for_budgets(page)] == ["Cheap", "Middle", "Leader"]
    assert lines_for_budgets(page)[0].endswith("$0.50 $0.10 per task")
    assert "is not known: 1 row." in page.text


def test_the_cheapest_goes_by_finished_tasks_and_by_no_unseen_digit(client, row):
    row("Leader", 18, 0.0272), row("Close", 17, 0.0254)
    page = client.get("/b/demo/")
    assert page.context["cheapest"].entry.model.name == "Leader"
    assert len(lines_for_budgets(page)) == 1


def test_a_board_with_no_costs_says_why_it_has_no_advice_on_budgets(client, row):
    row("A", 20), row("B", 2)
    assert "No row has a cost per finished task" in client.get("/b/demo/").text


def test_every_format_has_the_same_figures_and_caveats(client, row):
    known_for = {"cost_per_task": TASKS - 1, "seconds_per_task": TASKS, "tokens_per_task": 2}
    row("A", 10, 1.5, known_for=known_for, seconds_per_task=30, tokens_per_task=500)
    [api] = client.get(API).json()["results"]
    [exported] = client.get("/b/demo/export.json").json()["results"]
    [line] = csv.DictReader(io.StringIO(client.get("/b/demo/export.csv").text.lstrip("\ufeff")))
    markdown, [page] = client.get("/b/demo/export.md").text, rows_of(client.get("/b/demo/"))
    assert exported == api | {"cite_url": line["cite_url"]}
    flat = api | api["effort"] | {"model": "A", "harness": api["harness"]["name"], "settings": ""}
    flat |= {f"{key}_usd": flat[key] for key in ("cost_per_task", "cost_per_finished_task")}
    flat |= {"caveats": "; ".join(api["caveats"])}
    shared = line.keys() & flat.keys()
    assert {"cost_per_finished_task_usd", "tokens_per_task", "caveats", "strict"} < shared
    assert {key: line[key] for key in shared} == {key: str(flat[key]) for key in shared}
    assert flat["cost_per_finished_task"] == 3
    assert "cost from 19 of the 20 tasks handed in" in api["caveats"]
    assert line["caveats"] in markdown
    for figure in ("\N{ALMOST EQUAL TO}$1.50", "\N{ALMOST EQUAL TO}$3.00", "30 s", "50.0"):
        assert figure in page
        assert figure in markdown.replace("\\", "")


def test_a_sort_by_a_figure_that_no_row_has_keeps_the_ranks_and_says_so(client, row):
    row("A", 10), row("B", 9)
    Entry.objects.update(strict=None, graded=None, strict_interval=None)
    page = client.get("/b/demo/?sort=strict")
    assert [line.split()[0] for line in rows_of(page)] == ["1", "2"]
    assert "No row here reports criterion coverage" in page.text
    assert "paler part" not in page.text


def test_a_search_finds_a_model_by_its_name_before_a_merge(client, row, maintainer):
    old, new = row("Codename", 10), row("Released", 9)
    merging.merge(old.model, new.model, maintainer)
    [found] = rows_of(client.get("/b/demo/?q=codename"))
    assert "Released" in found


def test_a_board_offers_the_badge_of_its_first_row(client, row):
    row("A", 10)
    second = row("B", 9)
    assert f"/rows/{second.row_id}/badge.svg)]" in client.get("/b/demo/?model=b").text


def test_the_map_counts_the_rows_that_it_does_not_draw(client, row, monkeypatch):
    monkeypatch.setattr(task_maps, "MAPPED_ROWS", 2)
    row("A", 10), row("B", 9), row("C", 2)
    found = client.get("/b/demo/map/").context["map"]
    assert len(found.entries) == 2
    assert len(found.groups["everybody"]) == 2
    assert max(found.finishers) == 3


def test_the_maps_filters_keep_its_group_and_its_search(client, row):
    row("A", 10), row("B", 9)
    page = client.get("/b/demo/map/?show=nobody&task=t1")
    form = re.search(r'<form class="filters" .*?</form>', page.text, re.S)[0]
    assert 'name="show" value="nobody"' in form
    assert 'name="task" value="t1"' in form


@pytest.mark.parametrize("path", ["/b/demo/map/", "/b/demo/about/"])
def test_a_task_can_be_searched_for(client, row, path):
    row("A", 10), row("B", 9)
    assert client.get(path, {"task": "T07"}).text.count("<tr data-task") == 1
    assert client.get(path, {"task": "no\0such"}).text.count("<tr data-task") == 0
    assert "See the 1 matching task" in client.get("/b/demo/?q=t07").text


def test_each_p_value_in_the_grid_is_corrected(client, db, tmp_path, maintainer):
    version = factories.benchmark(tmp_path, tracks=dict.fromkeys("abc", ""))
    for finished, harness in enumerate("HIJ"):
        verdicts = ["PP"] * finished + ["PF"] * (3 - finished)
        factories.graded_run(version, maintainer, verdicts, harness=harness)
    page = client.get("/b/demo/grid/").text
    assert re.findall(r"\(p = .*?\)", page) == ["(p = 1.000 after correcting for 3 pairs)"] * 3


def test_a_row_is_named_apart_from_one_that_only_the_ranking_shows(client, row, maintainer):
    version = row("A", 0).task_set.version
    row("B", 0)
    for model, finished in (("A", 19), ("B", 18)):
        verdicts = ["PP"] * finished + ["PF"] * (TASKS - finished)
        factories.graded_run(
            version, maintainer, verdicts, model=model, settings={"effort": "high"}
        )
    page = client.get("/b/demo/")
    assert "(effort high) finishes" in headline_of(page)
    assert "against B in Harness H 1.0 (effort high)." in page.text
