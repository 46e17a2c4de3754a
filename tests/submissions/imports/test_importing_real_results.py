"""Other people's real results, which may not be committed here."""

import re
from pathlib import Path

import pytest

from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks import loading
from leaderboard.models import Entry, TaskResult
from leaderboard.names.aliases import Tags
from submissions.imports.storing import Import, import_path

DATA = Path(__file__).parents[4] / "shared" / "data"
SWE, TERMINAL = DATA / "swe-bench-verified", DATA / "terminal-bench-2"
pytestmark = [
    pytest.mark.django_db,
    pytest.mark.skipif(not DATA.is_dir(), reason="Needs real results in ../shared/data."),
]


def imported(path, task_list="tasks.txt", model="", harness=""):
    version = loading.add_benchmark(path.parent / task_list, "real")
    return import_path(Import(None, version, Tags(model, harness, ""), publish=True), path)


@pytest.mark.parametrize(
    ("name", "passed", "coverage"),
    [("codex-baseline", 407, 90.12), ("codex-second-pass", 413, 90.59)],
)
def test_swe_bench_reports(name, passed, coverage):
    imported(SWE / name, model="gpt-5.5", harness="Codex CLI")
    entry = Entry.objects.get()
    assert (entry.tasks_passed, round(entry.strict, 2)) == (passed, coverage)


def test_the_leaderboard_layout():
    with pytest.raises(InvalidInput, match="2 models"):
        imported(SWE / "experiments-layout", harness="Vorflux")
    imported(SWE / "experiments-layout", model="claude-opus-4-6", harness="Vorflux")
    entry = Entry.objects.get()
    assert (entry.tasks_passed, entry.full_pass, entry.strict) == (442, pytest.approx(88.4), None)


def test_a_table_of_many_models_and_harnesses():
    imported(SWE / "outcomes.csv")
    rows = Entry.objects.values_list(
        "model__name", "harness_version__harness__name", "tasks_passed"
    )
    assert len(rows) == 43
    assert [len({row[column] for row in rows}) for column in (0, 1)] == [34, 5]
    assert set(rows) >= {
        ("claude-opus-4-7", "OpenHands", 408),
        ("claude-opus-4-7", "Claude Code", 379),
        ("GPT-5.5", "OpenHands", 391),
        ("GPT-5.5", "Codex", 390),
    }


def test_a_harbor_job():
    imported(TERMINAL / "glm-5-openclaw")
    entry = Entry.objects.get()
    assert (entry.tasks_passed, entry.task_set.size, round(entry.strict, 2)) == (37, 89, 52.84)
    assert (entry.model.slug, str(entry.harness_version)) == ("glm-5", "openclaw")
    assert TaskResult.objects.filter(outcome="errored").count() == 4


def test_repeated_harbor_jobs():
    runs = imported(TERMINAL / "five-repeats", "tasks-20.txt").runs
    assert [run.assessment.results.filter(full_pass=True).count() for run in runs] == [
        3,
        6,
        3,
        3,
        5,
    ]
    entry = Entry.objects.get()
    assert (entry.runs, round(entry.full_pass, 2), round(entry.strict, 2)) == (5, 20, 38.93)


def test_the_second_pass_is_not_measurably_better(client):
    for name in ("codex-second-pass", "codex-baseline"):
        imported(SWE / name, model="gpt-5.5", harness=name)
    a, b = Entry.objects.order_by("-full_pass").values_list("row_id", flat=True)
    gap = client.get("/api/v1/compare/", {"a": a, "b": b}).json()["full_pass"]
    assert (gap["a_only"], gap["b_only"], round(gap["p_value"], 3)) == (8, 2, 0.109)


def test_the_harness_matters_to_one_model_and_not_to_another(client):
    imported(SWE / "outcomes.csv")
    page = client.get("/b/real/grid/")
    assert re.search(
        r"claude-opus-4-7 does 5.8 points better in OpenHands.* than in Claude", page.text
    )
    assert re.search(
        r"GPT-5.5 does 0.2 points better in [^.]*.{0,200}too close to call", page.text, re.S
    )
    grid = page.context["grid"]
    effects = {effect.better.model.name: effect for effect in grid.effects}
    opus = effects["claude-opus-4-7"]
    assert (opus.full_pass.a_only, opus.full_pass.b_only) == (41, 12)
    assert f"{opus.p_alone:.1e}" == "8.2e-05"
    # It is the smallest p-value, so Holm's method multiplies it by the number of pairs.
    assert opus.full_pass.p_value == pytest.approx(opus.p_alone * grid.effect_count)
    assert effects["GPT-5.5"].p_alone == pytest.approx(1)
