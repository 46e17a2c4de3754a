"""Tasks that take their project from a repository, on the site and on its workers."""

import io
import json
import shutil
import subprocess
import zipfile

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_public_tasks
from fullpass_formats.benchmarks.task_files import starting_files
from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.files.trees import digests_of, read_tree
from fullpass_formats.grades.verdicts import encode
from grading.options import GradingOptions
from grading.pipeline import grade_task
from leaderboard import blobs
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.case_files import task_to_grade
from leaderboard.benchmarks.downloads import tasks_zip
from tests import suite_runs

pytestmark = pytest.mark.django_db


@pytest.fixture
def version(tmp_path):
    folder = suite_runs.repository_benchmark(tmp_path / "source")
    (folder / "benchmark.toml").write_text("subset_of = 500")
    loaded = loading.add_benchmark(folder, "cart")
    shutil.rmtree(folder)
    return loaded


def test_tasks_share_the_blobs_of_their_equal_files(version):
    first, second = map(loading.starting_app, version.tasks.all())
    assert first["cart.py"] == second["cart.py"]
    assert blobs.read_bytes(second["docs/notes.txt"]) == b"For cart-2.\n"


def test_the_size_of_the_whole_benchmark_is_kept(version):
    assert version.subset_of == 500


def test_a_worker_writes_the_project_the_hidden_files_and_the_solution(version, tmp_path):
    task = task_to_grade(version.tasks.first(), tmp_path / "cases", GradingOptions(npm_registry=""))
    assert set(read_tree(task.starting_app)) == {"cart.py", "docs/notes.txt"}
    assert set(read_tree(task.hidden_folder)) == {"test_hidden_cart.py"}
    assert task.has_solution


@pytest.mark.long
def test_a_worker_that_has_the_project_ready_does_not_fetch_it_again(version, tmp_path):
    options = GradingOptions(build_cache=str(tmp_path / "cache/builds"), npm_registry="")
    (patch := tmp_path / "right.patch").write_text(suite_runs.RIGHT)
    first = task_to_grade(version.tasks.first(), tmp_path / "first", options)
    grade_task(first, patch, tmp_path / "evidence", options)
    again = task_to_grade(version.tasks.first(), tmp_path / "again", options)
    assert not again.starting_app.exists()
    assert encode(grade_task(again, patch, tmp_path / "evidence", options).verdicts) == "PP"


def test_the_download_is_one_sound_repository_with_no_later_commit(version, tmp_path):
    (file := tmp_path / "tasks.zip").write_bytes(b"".join(tasks_zip(version)))
    with zipfile.ZipFile(file) as archive:
        archive.extractall(tmp_path / "download")
    _, second = read_public_tasks(tmp_path / "download").tasks
    with starting_files(second) as files:
        assert files["docs/notes.txt"].read_text() == "For cart-2.\n"
    git = ["git", f"--git-dir={second.repository_folder}"]
    subprocess.run([*git, "fsck", "--strict"], check=True, capture_output=True)
    everything = subprocess.check_output([*git, "cat-file", "--batch-all-objects", "--batch"])
    assert everything.count(suite_runs.STARTING.encode()) == 1
    assert suite_runs.SOLUTION_MARKER.encode() not in everything


def test_loading_warns_of_a_task_that_nothing_could_pass(tmp_path):
    folder = suite_runs.benchmark_folder(tmp_path / "source")
    (folder / "cases/cart-1/hidden/test_hidden_cart.py").write_text("def test_count(): pass")
    warnings = loading.read_candidate(folder, "cart").source.warnings
    assert [warning.path for warning in warnings] == ["cases/cart-1"]


def test_a_repositorys_modes_and_links_reach_the_worker_and_the_download(tmp_path):
    repository = suite_runs.write_files(tmp_path / "repo", {"tool": "binary", "lib/a.py": ""})
    (repository / "tool").chmod(0o755)
    (repository / "alias").symlink_to("lib")
    (repository / "outside").symlink_to("../secret")
    place = {"path": "../../../repo", "commit": suite_runs.commit_all(repository)}
    case = suite_runs.benchmark_folder(tmp_path / "source") / "cases/cart-1"
    shutil.rmtree(case / "project")
    settings = json.loads((case / "task.json").read_text())
    (case / "task.json").write_text(json.dumps(settings | {"repository": place}))
    expected = digests_of(read_tree(repository, links=True))
    assert expected["alias"] == "link to lib"
    with starting_files(read_task(case), links=True) as files:
        assert digests_of(files) == expected

    version = loading.add_benchmark(tmp_path / "source", "linked")
    task = task_to_grade(version.tasks.first(), tmp_path / "cases", GradingOptions(npm_registry=""))
    assert digests_of(read_tree(task.starting_app, links=True)) == expected

    with zipfile.ZipFile(io.BytesIO(b"".join(tasks_zip(version)))) as archive:
        archive.extractall(tmp_path / "download")
    with starting_files(read_public_tasks(tmp_path / "download").tasks[0], links=True) as files:
        assert digests_of(files) == expected
