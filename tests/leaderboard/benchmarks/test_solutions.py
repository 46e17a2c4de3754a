"""A reference solution is stored with its task, but is no part of a version's identity."""

from fullpass_formats.files.trees import read_tree
from leaderboard import blobs
from leaderboard.benchmarks import loading
from submissions.examples import starter_folder
from tests import factories

# The starter's digest on every site that version 0.1.0 set up.
RELEASED_STARTER = "f16500020c72bcad9224ef890ad4c8139be6a5c64dc523955290635f9b5e690f"


def test_the_starter_with_its_solutions_is_still_the_released_version(db):
    assert loading.add_benchmark(starter_folder(), "starter").digest == RELEASED_STARTER


def test_adding_a_solution_keeps_the_version_and_stores_the_solution(db, tmp_path):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": ""})
    before = loading.add_benchmark(folder, "demo")
    factories.write_files(folder, {"cases/a/solution/index.html": "one two"})
    after = loading.add_benchmark(folder, "demo")
    assert after == before
    assert "solution/index.html" in blobs.read_tree(after.tasks.get().tree)


def test_a_version_whose_digest_counted_a_solution_folder_is_recognised(db, tmp_path, monkeypatch):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": ""})
    factories.write_files(folder, {"cases/a/solution/index.html": "one two"})
    with monkeypatch.context() as released:
        released.setattr(loading, "is_solution", lambda path: False)
        before = loading.add_benchmark(folder, "demo")
    assert loading.add_benchmark(folder, "demo") == before


def test_the_starters_solutions_are_its_complete_example_run():
    def contents(folder):
        return {path: file.read_bytes() for path, file in read_tree(folder).items()}

    for case in (starter_folder() / "cases").iterdir():
        run = starter_folder().parent / "runs/complete" / case.name
        assert contents(case / "solution") == contents(run)
