"""`fullpass solve` on tasks that have their own tests, in the real sandbox."""

import json
import subprocess

import pytest
from django.core.management import CommandError, call_command

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.trees import read_tree
from fullpass_formats.runs.run_folder import laid_out, read_run, shapes_of
from tests import suite_runs

pytestmark = pytest.mark.long


def git(repository, *arguments):
    identity = ["-c", "user.name=Example", "-c", "user.email=example@example.org"]
    command = ["git", "-C", repository, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def benchmark(tmp_path):
    """Its second task is a commit of a repository, and the next commit solves it."""
    folder = suite_runs.benchmark_folder(tmp_path / "benchmark")
    case, repository = folder / "cases/cart-2", tmp_path / "repository"
    (case / "project").rename(repository)
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Start")
    source = {"path": str(repository), "commit": git(repository, "rev-parse", "HEAD")}
    git(repository, "apply", case / "solution.patch")
    git(repository, "commit", "-am", "Solve")
    settings = json.loads((case / "task.json").read_text())
    (case / "task.json").write_text(json.dumps({**settings, "repository": source}))
    return folder


def solve(benchmark, command, *more):
    out = benchmark.parent / "out"
    arguments = ["--harness=command", f"--command={command}", "--model=example", *more]
    call_command("solve", str(benchmark), f"--out={out}", *arguments)
    return out


def test_the_run_holds_only_what_the_harness_changed(benchmark):
    work = "sed -i 's/return 0/return sum(prices)/' cart.py; rm notes.txt; python -c 'import cart'"
    out = solve(benchmark, work)
    tasks = read_benchmark(benchmark).tasks
    run = read_run(out, suite_runs.TASKS, shape_of=shapes_of(tasks))
    for task in tasks:
        assert list(read_tree(out / task.id)) == ["cart.py"]
        with laid_out(task, run.apps[task.id]) as project:
            assert list(read_tree(project)) == ["cart.py"]
            assert "return sum(prices)" in (project / "cart.py").read_text()


def test_the_harness_sees_no_hidden_file_solution_or_history(benchmark, tmp_path):
    look = f"ls -A > listed; grep -rs -e SECRET -e MARKER . {tmp_path} > found"
    out = solve(benchmark, f"{look}; true")
    for task in suite_runs.TASKS:
        assert (out / task / "listed").read_text().split() == ["cart.py", "listed", "notes.txt"]
        assert (out / task / "found").read_text() == ""


def test_the_repository_cannot_be_shown_to_the_harness(benchmark, tmp_path):
    with pytest.raises(CommandError, match="may read nothing inside or above"):
        solve(benchmark, "true", f"--read={tmp_path / 'repository'}")


def test_the_harness_has_the_tasks_environment_and_cannot_change_it(benchmark):
    out = solve(
        benchmark, "python -m pytest --version > version 2>&1; touch $VIRTUAL_ENV/x 2> denied; true"
    )
    assert (out / "cart-1/version").read_text().strip() == "pytest 8.3.4"
    assert "touch" in (out / "cart-1/denied").read_text()
