import io
import os
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from tests import factories


def check(name):
    output = io.StringIO()
    call_command("benchmark", "check", str(name), stdout=output, stderr=output)
    return output.getvalue()


def test_the_untouched_apps_score_becomes_the_boards_floor(db, tmp_path, maintainer, client):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": "X"})
    factories.write_files(folder, {"cases/a/project/index.html": "<p>It says one thing already."})
    version = factories.catalogue.add_benchmark(folder, "demo")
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
    version = factories.catalogue.add_benchmark(folder, slug)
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


def test_without_a_judge_the_apps_are_still_opened(tmp_path):
    said = check(factories.benchmark_folder(tmp_path, tracks={"a": ""}, checks=None))
    assert "no floor was measured" in said
    assert "Every starting app builds and opens" in said
