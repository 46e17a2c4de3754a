import html
import json
import re
from datetime import UTC, date, datetime

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fullpass.startup.bundled import load_paper
from leaderboard import publishing
from leaderboard.analysis import breakdowns
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.caching import revisions
from leaderboard.charts import labels
from leaderboard.charts import page as chart_page
from leaderboard.charts.history import best_over_time
from leaderboard.charts.misses import count_misses
from leaderboard.charts.page import board_charts
from leaderboard.charts.pareto import effort_charts, pareto_front
from leaderboard.models import Benchmark, Entry, Run, TaskResult
from leaderboard.names.aliases import Tags
from leaderboard.results.entries import refresh_rows
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from tests import factories
from tests.leaderboard.boards.test_board_page import link

HOSTILE = "<a href=//x.test>x</a>"
NONE, ONE, TWO, ALL = (("PP",) * passed + ("PF",) * (3 - passed) for passed in range(4))


def board_of(slug="demo", **query):
    return find_board(Benchmark.objects.get(slug=slug), BoardQuery(**query))


def entries_of(board):
    return [row.entry for row in board.rows]


def charts_of(slug="demo", **query):
    return {chart.id: chart for chart in board_charts(board_of(slug, **query)).charts}


def lines_of(chart):
    return [(subject.model, *cells) for subject, cells in chart.table.lines]


def run_on(day, version, owner, verdicts, model):
    run = factories.graded_run(version, owner, verdicts, model=model)
    Run.objects.filter(id=run.id).update(published_at=datetime(2026, 3, day, tzinfo=UTC))
    return run


def steps():
    found = best_over_time(board_of())
    assert all(date(2026, 3, 1) <= step.day <= date(2026, 3, 31) for step in found)
    return [(step.day.day, step.entry.model.name, step.entry.tasks_passed) for step in found]


def label_tasks(version, facet, **names):
    for key, name in names.items():
        version.tasks.filter(key=key).update(labels={facet: name})
    revisions.bump(version.benchmark_id)


@pytest.mark.parametrize(
    ("figures", "front"),
    [
        ([], []),
        ([(3, 30), (1, 10), (2, 5), (4, 25)], [1, 0]),
        ([(1, 10), (2, 10)], [0]),
        ([(1, 10), (1, 20)], [1]),
        ([(1, 10), (1, 10), (0, 0)], [2, 0, 1]),
        ([(1, 0.3), (2, 0.1 + 0.2)], [0]),
    ],
)
def test_the_pareto_front(figures, front):
    assert pareto_front(figures) == front


def test_the_papers_charts(db):
    load_paper()
    overall, track = charts_of("co-design-bench"), charts_of("co-design-bench", track="RE")
    elsewhere = board_charts(board_of("co-design-bench")).tracks_with_effort
    assert [each.key for each in elsewhere] == ["ME", "RE"]
    front = {model for model, _, _, on_front in lines_of(track["tokens"]) if on_front == "yes"}
    assert front == {"grok-4.6", "kimi-k3", "gpt-5.6-sol", "gpt-6-astra"}
    assert "not a price" in track["tokens"].notes
    assert "are quoted" in track["tokens"].notes
    ranks = [line[2] for line in lines_of(overall["ranks"]) if line[0] == "qwen3.8-max-0902"]
    assert ranks == ["2", "6"]
    assert lines_of(overall["intervals"])[0] == ("gpt-6-astra", "21.5\u201331.9", "not known")
    assert overall.keys() & {"history", "misses", "tokens"} == set()


def test_points_are_named_and_a_harness_that_all_share_is_named_once(version, maintainer):
    def names():
        return [tag["text"] for tag in charts_of()["intervals"].plots[0].layout["meta"]["tags"]]

    for model in "AB":
        factories.graded_run(version, maintainer, model=model)
    assert names() == ["A", "B"]
    assert "Every row drawn ran in Harness H 1.0." in charts_of()["intervals"].description
    factories.graded_run(version, maintainer, model="C", harness="Other")
    assert names() == ["A\nHarness H 1.0", "B\nHarness H 1.0", "C\nOther 1.0"]


def test_the_papers_breakdowns_are_coverage_only_and_keep_to_the_track(db):
    load_paper()
    capability = charts_of("co-design-bench")["breakdowns-1"]
    assert capability.title == "By capability: coverage only"
    assert "Measured in Claude Code" in capability.description
    first = [subject for subject, _ in capability.table.lines[:5]]
    assert [subject.strict for subject in first] == [73.8, 68.6, 64.1, 62.2, 64.4]
    assert {subject.full_pass for subject, _ in capability.table.lines} == {None}
    assert capability.plots[1].note == "21 tasks within Grounded Understanding"

    board = board_of("co-design-bench", track="ME")
    facets = breakdowns.cited(board.version.cited_tables.get(kind="breakdowns"), board.task_set)
    assert list(facets) == ["attachment"]
    assert [group.size for group in facets["attachment"] if group.is_small] == [4, 17]


def test_partly_known_effort_stays_off_the_front(version, maintainer):
    for model, verdicts in (("Patchy", ALL), ("Whole", ONE)):
        factories.graded_run(version, maintainer, verdicts, model=model)
    patchy, whole = entries_of(board_of())
    for entry, cost, known, source in ((patchy, 0.5, 1, "declared"), (whole, 2, 3, "parsed")):
        counts = {"attempts": 3, "known_for": {"cost_per_task": known}}
        entry.effort = {"cost_per_task": cost, "source": source, **counts}
    [chart] = effort_charts([patchy, whole], 50)
    assert lines_of(chart) == [
        ("Patchy", "\u2248$0.50", "declared by the submitter; from 33% of tasks", "not counted"),
        ("Whole", "$2.00", "read from logs", "yes"),
    ]


def test_the_front_is_always_drawn_and_the_other_rows_are_offered(client, version, monkeypatch):
    monkeypatch.setattr(chart_page, "USUAL_ROWS", 3)
    for number in range(5):
        effort = {"tokens_per_task": 1 if number == 4 else 100}
        figures = [CitedFigures("all", 90 - number, 95, effort=effort)]
        publish_cited(version, Tags(f"M{number}", "H"), figures, Citation("An example"))
    assert [line[0] for line in lines_of(charts_of()["tokens"])] == ["M0", "M1", "M4"]
    every = client.get("/b/demo/charts/" + link(client.get("/b/demo/charts/"), "Draw all 5 rows"))
    assert [len(chart.table.lines) for chart in every.context["gallery"].charts] == [5, 5]


def test_misses_are_counted_per_task_and_averaged_over_runs(version, maintainer):
    factories.graded_run(version, maintainer, ("PPPP", "PPPH", "FFHF"))
    second = factories.graded_run(version, maintainer, ("PPFH", "PPPF", "FFFF"))
    factories.graded_run(version, maintainer, ALL, publish=False)
    TaskResult.objects.filter(assessment__run=second, task__key="c").update(outcome="build_failed")
    for track, expected in (("all", [0.5, 1, 0.5, 0.5, 0.5]), ("X", [0.5, 1, 0.5, 0, 0])):
        board = board_of(track=track)
        assert list(count_misses(entries_of(board), board.task_set).values()) == [expected]


def test_the_best_row_changes_only_when_beaten_or_averaged_down(version, maintainer):
    run_on(1, version, maintainer, ONE, "First")
    run_on(2, version, maintainer, ONE, "Equal")
    run_on(3, version, maintainer, NONE, "Worse")
    run_on(4, version, maintainer, ALL, "Lucky")
    run_on(9, version, maintainer, NONE, "Lucky")
    assert steps() == [(1, "First", 1), (4, "Lucky", 3), (9, "Lucky", 1.5)]


def test_a_withdrawn_run_leaves_the_history_even_where_a_later_run_joined_it(version, maintainer):
    run_on(1, version, maintainer, ONE, "Steady")
    withdrawn = run_on(2, version, maintainer, ALL, "Lucky")
    run_on(5, version, maintainer, TWO, "Lucky")
    publishing.withdraw(withdrawn, maintainer)
    assert steps() == [(1, "Steady", 1), (5, "Lucky", 2)]


def test_a_correction_takes_the_day_of_the_figure_that_it_replaces(version, maintainer):
    run = run_on(2, version, maintainer, ALL, "Overrated")
    regraded = factories.graded_run(version, maintainer, ONE, model="Overrated", publish=False)
    run.assessments.update(is_live=False)
    regraded.assessments.update(run=run)
    refresh_rows([run], Entry.Change.CORRECTED)
    assert steps() == [(2, "Overrated", 1)]


def test_breakdowns_follow_the_labels_within_the_track(version, maintainer):
    factories.graded_run(version, maintainer, ("PP", "PH", "FF"))
    assert "breakdowns-1" not in charts_of()
    label_tasks(version, "capability", a="Layout", b="Logic", c="Logic")

    def scores(track):
        board = board_of(track=track)
        groups = breakdowns.measured(entries_of(board), board.task_set)["capability"]
        return [(group.name, group.size, *group.scores[0]) for group in groups]

    assert scores("all") == [("Logic", 2, 0, 25), ("Layout", 1, 100, 100)]
    assert scores("Y") == [("Logic", 1, 0, 0)]


def test_every_hover_has_both_metrics_and_the_harness_and_names_stay_text(
    client, version, maintainer
):
    label_tasks(version, HOSTILE, a=HOSTILE)
    version.task_sets.filter(key="X").update(name=HOSTILE)
    for verdicts, model in ((ONE, HOSTILE), (TWO, "Other")):
        factories.graded_run(version, maintainer, verdicts, model=model, settings={"x": HOSTILE})
    Entry.objects.update(effort={"tokens_per_task": 5})
    page = client.get("/b/demo/charts/").text
    figures = [json.loads(text) for text in re.findall(r'-figure" type[^>]*>(.*?)</script', page)]
    assert len(figures) == page.count("<details>") == 5
    for figure in figures:
        # charts.js escapes the points' names, since it measures them first.
        figure["layout"].pop("meta", None)
        assert "<a" not in json.dumps(figure)
        hovers = [text for trace in figure["data"] for text in trace.get("hovertext", [])]
        assert hovers
        for text in hovers:
            assert re.search(r"in Harness H.*completion: \d.*coverage: \d", text)
    assert HOSTILE not in page
    assert html.escape(HOSTILE) in page
    assert factories.SECRET not in page


def test_long_names_are_shortened_and_the_harness_keeps_its_place():
    subject = labels.Subject("W" * 100, "Harness " + "模" * 90, "effort high")
    parts = re.sub("</?b>", "", subject.label()).split("<br>")
    assert [part[:10] for part in parts] == ["W" * 10, "in Harness", "(effort hi"]
    assert max(map(labels.width, parts)) <= labels.LINE_WIDTH
    assert "…<br>in Harness" in subject.short_label(35)


def test_queries_do_not_grow_with_rows_or_runs_and_are_cached(client, version, maintainer):
    label_tasks(version, "capability", a="Layout")

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get("/b/demo/charts/").status_code == 200
        return len(captured)

    counts = []
    for models in ("AB", "ABCDE"):
        for model in models:
            factories.graded_run(version, maintainer, model=model)
        cache.clear()
        counts.append(queries())
    assert counts[0] == counts[1]
    assert queries() <= 2


def test_the_page_follows_the_boards_query(client, version, maintainer):
    assert "This board has no rows" in client.get("/b/demo/charts/").text
    for model in ("Alpha", "Beta"):
        factories.graded_run(version, maintainer, model=model)
    assert "Showing 1 of 2 rows" in client.get("/b/demo/charts/?q=beta").text
    assert [line[0] for line in lines_of(charts_of(q="beta")["misses"])] == ["Beta"]
    assert "No row passes" in client.get("/b/demo/charts/?q=gamma").text
    assert client.get("/b/demo/charts/?track=nowhere").status_code == 400
