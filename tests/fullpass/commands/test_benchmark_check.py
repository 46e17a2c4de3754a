import io
import os
import shutil
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from grading.api import Verdict, grade_task
from tests import factories, suite_runs


def check(name, *flags):
    output = io.StringIO()
    call_command("benchmark", "check", str(name), *flags, stdout=output, stderr=output)
    return output.getvalue()


def test_the_untouched_apps_score_becomes_the_boards_floor(db, tmp_path, maintainer, client):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": "X"})
    factories.write_files(folder, {"cases/a/project/index.html": "<p>It says one thing already."})
    version = factories.loading.add_benchmark(folder, "demo")
    factories.graded_run(version, maintainer, ["PP"])
    assert "data-floor" not in client.get("/b/demo/").text
    assert "50.0% criterion coverage" in check("demo")
    reply = client.get("/api/v1/benchmarks/demo/leaderboard/", {"track": "X"}).json()
    assert reply["floor"] == {"full_pass": 0, "strict": 50, "graded": 50}
    assert "data-floor" in client.get("/b/demo/").text


@pytest.mark.parametrize(
    ("name", "slug", "kept"),
    [("mini", "mini", True), ("./mini", "mini", False), ("mini", "x", False)],
)
def test_a_loaded_slug_wins_over_a_folder(db, tmp_path, monkeypatch, capsys, name, slug, kept):
    folder = factories.benchmark_folder(tmp_path / "mini", tracks={"a": ""})
    version = factories.loading.add_benchmark(folder, slug)
    monkeypatch.chdir(tmp_path)
    call_command("benchmark", "check", name)
    assert any(task_set.floors for task_set in version.task_sets.all()) == kept
    assert ("The floor was kept" if kept else "No floor was kept") in capsys.readouterr().err


@pytest.mark.parametrize(("name", "said"), [("mini", "No floor was kept"), ("typo", "no site in")])
def test_with_no_site_none_is_created(tmp_path, name, said):
    factories.benchmark_folder(tmp_path / "mini", tracks={"a": ""})
    # Grading would otherwise keep its cache in the data folder.
    folders = {"FULLPASS_DATA": str(tmp_path / "data"), "FULLPASS_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-m", "fullpass", "benchmark", "check", name],
        cwd=tmp_path,
        env=os.environ | folders | {"DATABASE_URL": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    assert said in done.stderr
    assert not (tmp_path / "data").exists()


def test_an_app_that_is_broken_or_already_solved_fails_the_check(tmp_path):
    folder = factories.benchmark_folder(tmp_path, tracks={"solved": "", "broken": ""})
    factories.write_files(folder, {"cases/solved/project/index.html": "<p>one two"})
    (folder / "cases/broken/project/index.html").rename(folder / "cases/broken/project/other.html")
    with pytest.raises(CommandError) as failure:
        check(folder)
    assert "solved: The untouched app passes every criterion" in str(failure.value)
    assert "broken: The starting app fails" in str(failure.value)


def test_a_solutions_dropped_changes_are_named(tmp_path):
    folder = suite_runs.benchmark_folder(tmp_path)
    shutil.rmtree(folder / "cases/cart-2")
    logo = "diff --git a/logo.png b/logo.png\nBinary files /dev/null and b/logo.png differ\n"
    (folder / "cases/cart-1/solution.patch").write_text(suite_runs.RIGHT + logo)
    assert "The solution's changes to logo.png were dropped" in check(folder)


def test_without_a_judge_the_apps_are_still_opened(tmp_path):
    said = check(factories.benchmark_folder(tmp_path, tracks={"a": ""}, checks=None))
    assert "no floor was measured" in said
    assert "Every starting app builds and opens" in said


def solved_task(folder, checks):
    factories.benchmark_folder(folder, tracks={"a": ""}, checks=checks)
    return factories.write_files(folder, {"cases/a/solution/index.html": "<p>one two</p>"})


@pytest.mark.long
def test_two_wrong_checks_and_a_coin_toss_are_each_named(tmp_path, monkeypatch):
    checks = """
def criterion_1(page):
    assert page.inner_text("p") == "one three"

def criterion_2(page):
    assert page.locator("p").count() == 2

def criterion_3(page):
    pass
"""
    tossed = set()

    # A check can remember nothing, so the coin is turned here, and no luck is needed.
    def grade_and_toss(task, app, *arguments, **options):
        grade = grade_task(task, app, *arguments, **options)
        if app in tossed:
            grade.criteria[2].first.verdict = Verdict.FAIL
        tossed.add(app)
        return grade

    monkeypatch.setattr("grading.local.batch.grade_task", grade_and_toss)
    folder = solved_task(tmp_path / "bench", checks)
    (folder / "cases/a/rubric.json").write_text('{"criteria": ["Text.", "Count.", "Coin."]}')
    with pytest.raises(CommandError) as failure:
        check(folder, "--repeats=2")
    assert str(failure.value).splitlines() == [
        "a: Criterion 3 varies on the untouched project (PASS, FAIL): Coin.",
        "a: The solution does not pass. Fix it or the criterion.",
        "  Criterion 1 is FAIL: Text.",
        "      Failed: assert page.inner_text('p') == 'one three'",
        "      page.inner_text('p') is 'one two'",
        "  Criterion 2 is FAIL: Count.",
        "      Failed: assert page.locator('p').count() == 2",
        "      page.locator('p').count() is 1",
        "a: Criterion 3 varies on the solution (PASS, FAIL): Coin.",
    ]


@pytest.mark.long
def test_the_broken_checks_of_all_tasks_are_reported_together(tmp_path):
    checks = "def criterion_1(page): 1 / 0\ndef criterion_2(page): misspelt"
    factories.benchmark_folder(tmp_path, tracks={"a": "", "b": ""}, checks=checks)
    with pytest.raises(CommandError) as failure:
        check(tmp_path)
    assert [line for line in str(failure.value).splitlines() if "is broken" in line] == [
        "a: criterion_1 is broken:",
        "criterion_2 is broken:",
        "b: criterion_1 is broken:",
        "criterion_2 is broken:",
    ]


def test_an_unknown_task_is_refused_with_the_nearest(tmp_path):
    factories.benchmark_folder(tmp_path, tracks={"table-sort": ""})
    with pytest.raises(CommandError, match='Did you mean "table-sort"'):
        check(tmp_path, "--task=tablesort")
