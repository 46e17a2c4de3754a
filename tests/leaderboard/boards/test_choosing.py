"""Cost, time and tokens, and which rows cannot be told from the leader."""

import csv
import io
import re

import pytest
from rest_framework import serializers

from leaderboard.analysis import leads
from leaderboard.api.rows import entry_data
from leaderboard.api.serializers import EntrySerializer
from leaderboard.models import Entry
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
    ("finished", "known", "expected"), [(10, TASKS, 3.0), (0, TASKS, None), (10, TASKS - 1, None)]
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
    assert "known for 10%" in rows_of(page)[3]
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
        r"Thrifty in Harness H .* \u221215.0 \u221232.7 to \+5.5 \$1.00", text_of(cheapest)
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
        assert entry_data(entry) == declared
