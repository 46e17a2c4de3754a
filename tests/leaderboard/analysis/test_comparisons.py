import pytest

from fullpass.startup.paper import load_paper
from leaderboard.models import Entry
from tests import factories
from tests.factories import graded_run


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
    assert (
        "real lead of 66.7 points in full-task completion for Model A in Other" in reply["sentence"]
    )
    assert [task["task"] for task in reply["tasks"]] == [f"t{n:02}" for n in range(2, 10)]
    assert reply["warnings"] == []
    assert reply["sentence"].replace("<", "&lt;") in client.get("/compare/", {"row": [a, b]}).text


def test_a_narrow_gap_is_not_and_changing_two_things_is_warned_of(row, client):
    reply = compare(client, row(5), row(7, model="B", harness="Other"))
    assert "no measurable difference in full-task completion" in reply["sentence"]
    assert "both model and harness" in reply["warnings"][0]


def test_repeats_are_averaged_within_a_task(row, client):
    row(12)
    gap = compare(client, row(0), row(0, model="B"))["full_pass"]
    assert (gap["difference"], gap["test"], gap["a_only"]) == (50, "sign_flip", 12)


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
    assert "M does 83.3 points better under H than under K" in response.text
    assert "N shows no measurable difference between K and H" in response.text
    assert grid.effects[0].adjusted_p == 2 * grid.effects[0].full_pass.p_value
    assert [[cell.model.name for cell in pair] for pair in grid.flips[0].pairs] == [
        ["M", "N"],
        ["N", "M"],
    ]
    assert (grid.flip_count, grid.lines[-1][1][1]) == (1, None)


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


def test_nor_when_submitters_differ_or_versions_are_pooled(row, version, client):
    row(12), row(0, harness="Other")
    assert client.get("/b/demo/grid/").context["grid"].effects[0].doubts == []
    other = factories.user("other", maintainer=True)
    graded_run(version, other, ["FF"] * 12, harness="Other", harness_version="0.1")
    page = client.get("/b/demo/grid/").text
    assert "Submitters differ too" in page
    assert "Harness versions are pooled" in page
