import io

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
