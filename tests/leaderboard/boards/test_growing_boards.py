"""What must not grow with the number of runs."""

from functools import partial

import pytest
from django.db import connection
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from leaderboard import publishing
from leaderboard.analysis import grids
from leaderboard.caching import revisions
from leaderboard.exports.previews import PREVIEWED_ROWS
from leaderboard.models import Entry, Score, User
from leaderboard.names import merging
from leaderboard.results import entries, private_rows
from tests import factories
from tests.factories import graded_run


@pytest.fixture
def version(db, tmp_path):
    return factories.benchmark(tmp_path, tracks=dict.fromkeys("abc", ""), public=True)


def queries(action):
    with CaptureQueriesContext(connection) as made:
        action()
    return len(made)


def test_a_first_view_takes_as_many_queries_at_five_times_the_runs(client, version):
    def add_model(name):
        owner = factories.user(name, maintainer=True)
        for harness in ("H", "I"):
            graded_run(version, owner, model=name, harness=harness)

    def first_view(path):
        revisions.bump(version.benchmark_id)
        with CaptureQueriesContext(connection) as made:
            assert client.get(path).status_code == 200
        return len(made)

    add_model("first")
    a, b = Entry.objects.values_list("row_id", flat=True)
    paths = ["/b/demo/", "/b/demo/grid/", "/b/demo/tasks/b/", f"/compare/?a={a}&b={b}"]
    paths += ["/api/v1/benchmarks/demo/leaderboard/"]
    # This opens the window of the rate limit.
    first_view(paths[3])
    before = list(map(first_view, paths))
    for name in "wxyz":
        add_model(name)
    assert list(map(first_view, paths)) == before


def test_a_repeat_takes_as_many_queries_as_the_last_and_its_cite_page_links_all(
    client, version, maintainer
):
    runs, counts = [], []
    for _ in range(5):
        runs.append(graded_run(version, maintainer, publish=False))
        counts.append(queries(lambda: publishing.publish(runs[-1], None)))
    assert counts[-1] == counts[2]

    cite = f"/cite/{Entry.objects.get(retired_at=None).id}/"

    def linked(path):
        page = client.get(path).text
        return [run.get_absolute_url() in page for run in runs].count(True)

    assert linked(cite) == 5
    assert f"{cite}#runs" in client.get("/b/demo/").text
    publishing.withdraw(runs[0], None)
    assert linked(cite) == 0


@pytest.mark.parametrize("because", [Entry.Change.PUBLISHED, Entry.Change.CORRECTED])
def test_many_rows_are_refreshed_with_as_many_queries_as_one(version, because):
    def refresh_for(names):
        runs = []
        for name in names:
            person = factories.user(name, maintainer=True)
            for owner in (person, factories.team(f"{name}-lab", person)):
                repeat = partial(graded_run, version, owner, model=name, publish=False)
                publishing.publish(repeat(), None)
                repeat()
                runs.append(repeat())
        publishing.mark_published(runs, None)
        return queries(lambda: entries.refresh_rows(runs, because))

    assert refresh_for(["a"]) == refresh_for(["b", "c", "d"])
    shown = Entry.objects.filter(retired_at=None).values_list("runs", "unpublished_runs")
    assert list(shown) == [(2, 2)] * 8


def test_a_withdrawal_recounts_many_teams_with_as_many_queries_as_one(version, maintainer):
    def withdraw_with(names):
        for name in names:
            publishing.publish(
                graded_run(version, factories.team(name, maintainer), publish=False), None
            )
        run = graded_run(version, maintainer)
        return queries(lambda: publishing.withdraw(run, maintainer))

    assert withdraw_with(["lab-a"]) == withdraw_with(["lab-b", "lab-c", "lab-d"])
    shown = Entry.objects.filter(retired_at=None).values_list("unpublished_runs", flat=True)
    assert list(shown) == [2] * 4


@pytest.mark.parametrize("path", ["/ranks/{}/", "/history/harness-h/"])
def test_many_private_rows_take_as_many_queries_as_a_few(path, version, submitter, client_of):
    def add_model(name):
        repeat = partial(graded_run, version, submitter, model=name, publish=False)
        return [repeat(harness_version=label) for label in ("1", "1", "2", "2")]

    client, address = client_of(submitter), path.format(add_model("Model A")[0].id)
    # This opens the window of the rate limit.
    client.get(address)
    few = queries(lambda: client.get(address))
    for name in ("Model B", "Model C"):
        add_model(name)
    assert queries(lambda: client.get(address)) == few
    assert client.get(address).text.count("<tr data-row=") == 6


def test_rows_have_the_same_figures_in_any_batch(tmp_path, submitter, monkeypatch):
    def figures():
        rows = private_rows.entries_of(private_rows.pools_of(Score.objects.all()))
        return [(row.task_set.key, row.runs, row.task_shares["full_pass"]) for row in rows]

    tracked = factories.benchmark(tmp_path / "tracked", "tracked")
    graded_run(tracked, submitter, ["PP", "FF", "PP"])
    graded_run(tracked, submitter, ["PP", "FF", "FF"])
    graded_run(tracked, submitter, ["FF", "PP", "FF"], model="Model B")
    expected = [("X", 1, [0, 1]), ("X", 2, [1, 0]), ("Y", 1, [0]), ("Y", 2, [0.5])]
    expected += [("all", 1, [0, 1, 0]), ("all", 2, [1, 0, 0.5])]
    assert sorted(figures()) == expected
    monkeypatch.setattr(entries, "_RESULTS_AT_ONCE", 3)
    assert sorted(figures()) == expected


def test_the_grid_lists_the_largest_effects_and_corrects_for_all(
    client, version, maintainer, monkeypatch
):
    monkeypatch.setattr(grids, "LISTED_EFFECTS", 1)
    for finished, harness in enumerate("HIJ"):
        graded_run(
            version, maintainer, ["PP"] * finished + ["PF"] * (3 - finished), harness=harness
        )
    page = client.get("/b/demo/grid/")
    (effect,) = page.context["grid"].effects
    assert str(effect.better.harness_version) == "J 1.0"
    assert str(effect.other.harness_version) == "H 1.0"
    assert "for all 3 pairs" in page.text


def test_cached_rows_follow_every_change(client, version, maintainer):
    def shown():
        [row] = client.get("/api/v1/benchmarks/demo/leaderboard/?harness=kept").json()["results"]
        [exported] = client.get("/b/demo/export.json?harness=kept").json()["results"]
        assert exported == row | {"cite_url": exported["cite_url"]}
        return row

    run = graded_run(version, maintainer, harness="Kept")
    assert shown()["unpublished_runs"] == 0
    graded_run(version, maintainer, model="Another")
    graded_run(version, maintainer, harness="Kept", publish=False)
    assert shown()["unpublished_runs"] == 1
    merging.rename(run.model, "Renamed", maintainer)
    assert shown()["model"]["name"] == "Renamed"
    merging.rename(run.harness_version.harness, "KEPT", maintainer)
    assert shown()["harness"]["name"] == "KEPT"
    User.objects.update(username="someone-else")
    revisions.bump(version.benchmark_id)
    assert shown()["submitter"] == "someone-else"


def test_a_signed_in_readers_table_follows_the_page_the_order_and_the_revision(
    client, version, maintainer, monkeypatch
):
    def table(query=""):
        return client.get(f"/b/demo/?{query}").context["table"]

    monkeypatch.setattr("leaderboard.views.rows.ROWS_PER_PAGE", 1)
    client.force_login(maintainer)
    finisher = graded_run(version, maintainer, ["PP", "FF", "FF"], model="Finisher")
    graded_run(version, maintainer, ["PF", "PF", "PF"], model="Coverer")
    assert "Finisher" in table()
    for query in ("page=2", "sort=strict", "q=cover"):
        assert "Coverer" in table(query)
        assert "Finisher" not in table(query)
    merging.rename(finisher.model, "Renamed", maintainer)
    assert "Renamed" in table()


def test_a_page_of_a_cached_board_loads_only_its_own_rows(client, version, maintainer, monkeypatch):
    monkeypatch.setattr("leaderboard.views.rows.ROWS_PER_PAGE", 1)
    for model in "ABCDEF":
        graded_run(version, maintainer, model=model)
    client.get("/b/demo/")
    loaded = []

    def note(instance, **_):
        loaded.append(instance)

    post_init.connect(note, Entry)
    try:
        assert client.get("/b/demo/?page=2").status_code == 200
    finally:
        post_init.disconnect(note, Entry)
    # The link preview names the first rows, which include this page's.
    assert len(loaded) == PREVIEWED_ROWS
