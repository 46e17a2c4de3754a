import io
import zipfile

import pytest

from leaderboard.benchmarks.loading import add_benchmark
from tests import factories, suite_runs


def download(client):
    return client.get("/b/demo/tasks.zip").getvalue()


def test_hidden_criteria_checks_and_flipped_data_stay_here(db, tmp_path, client):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": "X"})
    extras = {"cases/a/flip/data.json": "[]", "cases/a/notes.md": factories.SECRET}
    add_benchmark(factories.write_files(folder, extras), "demo")
    assert sorted(zipfile.ZipFile(io.BytesIO(download(client))).namelist()) == [
        "demo/benchmark.toml",
        "demo/cases/a/project/index.html",
        "demo/cases/a/task.json",
        "demo/cases/a/user_queries.json",
    ]


def test_a_public_benchmark_comes_whole(db, tmp_path, client):
    version = factories.benchmark(tmp_path / "demo", public=True, toml="[caps]\nturns = 9")
    (tmp_path / "tasks.zip").write_bytes(download(client))
    assert add_benchmark(tmp_path / "tasks.zip", "demo") == version


def suite_download(client, folder, public):
    add_benchmark(suite_runs.benchmark_folder(folder, public), "demo")
    with zipfile.ZipFile(io.BytesIO(download(client))) as archive:
        return "\n".join(f"{name}\n{archive.read(name).decode()}" for name in archive.namelist())


@pytest.mark.parametrize("public", [False, True])
def test_no_download_has_a_solution(db, tmp_path, client, public):
    text = suite_download(client, tmp_path, public)
    assert suite_runs.STARTING in text
    assert suite_runs.SOLUTION_MARKER not in text


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("words", ["SECRET", "test_count", "test_hidden_cart"])
def test_tests_and_their_names_are_as_hidden_as_the_criteria(db, tmp_path, client, public, words):
    assert (words in suite_download(client, tmp_path, public)) == public
