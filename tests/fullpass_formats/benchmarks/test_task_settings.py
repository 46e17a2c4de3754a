"""Tasks with their own tests, a server or a repository, as they are read from a folder."""

import json

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task
from fullpass_formats.benchmarks.task_files import reference_solution, starting_files
from fullpass_formats.benchmarks.tasks import Kind
from fullpass_formats.files.trees import read_tree
from fullpass_formats.problems import InvalidInput
from tests.factories import write_files
from tests.suite_runs import commit_all

TESTS = {"command": "pytest --junitxml=$FULLPASS_REPORT", "fail_to_pass": ["test_a", "test_b"]}
PROJECT = {"project/app.py": "", "hidden/test_app.py": "test_a test_b test_c"}
RUBRIC = {"rubric.json": json.dumps({"criteria": ["It works."]})}


@pytest.fixture
def case(tmp_path):
    def written(files=PROJECT, **settings):
        common = {"user_queries.json": '[{"text": "Do it."}]', "task.json": json.dumps(settings)}
        return write_files(tmp_path / "cases/t", common | files)

    return written


def test_each_test_to_fix_is_a_criterion_and_those_to_keep_are_one_more(case):
    assert len(read_task(case(tests=TESTS)).criteria) == 2
    task = read_task(case(tests=TESTS | {"pass_to_pass": ["test_c", "test_d"]}))
    assert len(task.criteria) == 3
    assert task.kind is Kind.SUITE


def test_a_suite_with_no_lists_loads_only_to_be_measured(case):
    folder = case(tests={"command": "pytest"})
    assert read_task(folder, allow_unmeasured=True).criteria == ()
    with pytest.raises(InvalidInput, match="benchmark measure"):
        read_task(folder)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"environment": {"python": 3.10}}, "should be in quotes"),
        ({"environment": {"python": "3.11", "pip": ["pytest"]}}, "exact version"),
        ({"environment": {"python": "3.11", "pip": ["--index-url=x==1"]}}, "exact version"),
        ({"environment": {"pip": ["pytest==8.3.4"]}}, 'needs a "python" version'),
        ({"tests": TESTS | {"pass_to_pass": ["test_a"]}}, '"test_a" in both'),
        ({"tests": TESTS | {"fail_to_pass": "test_a"}}, "should be a list"),
        ({"tests": TESTS | {"log_parser": "../../parser.py"}}, "relative path"),
        ({"tests": TESTS | {"log_parser": "parser.py"}}, "is missing"),
        ({"tests": TESTS | {"removed": ["."]}}, "should name a file"),
        ({"tests": TESTS, "server": {"command": "node server.js"}}, 'cannot have "server"'),
        ({"repository": {"path": "repo", "commit": "main"}}, "full commit id"),
        ({"repository": {"path": "repo", "commit": "a" * 40}}, "Keep either"),
    ],
)
def test_a_mistake_is_named(case, settings, message):
    with pytest.raises(InvalidInput, match=message):
        read_task(case(**{"tests": TESTS, **settings}))


def test_a_commit_gives_its_files_with_links_as_copies(case, tmp_path):
    repository = write_files(tmp_path / "repo", {"app.py": "old"})
    (repository / "alias.py").symlink_to("app.py")
    (repository / "outside").symlink_to("/etc/passwd")
    commit = commit_all(repository)
    commit_all(write_files(repository, {"app.py": "new"}))
    task = read_task(case({}, tests=TESTS, repository={"path": "../../repo", "commit": commit}))
    with starting_files(task) as files:
        assert {path: file.read_text() for path, file in files.items()} == {
            "alias.py": "old",
            "app.py": "old",
        }


def test_a_commit_that_the_repository_lacks_is_refused(case, tmp_path):
    commit_all(write_files(tmp_path / "repo", {"app.py": ""}))
    with pytest.raises(InvalidInput, match="not a git repository with the commit"):
        read_task(case({}, tests=TESTS, repository={"path": "../../repo", "commit": "a" * 40}))


def test_a_solution_folder_is_laid_over_the_project(case):
    task = read_task(case(PROJECT | {"solution/new.py": ""}, tests=TESTS))
    with reference_solution(task) as solution:
        assert set(read_tree(solution)) == {"app.py", "new.py"}


@pytest.mark.parametrize(
    ("files", "settings", "warning"),
    [
        (PROJECT | RUBRIC, {}, "no page will open"),
        (PROJECT, {"tests": TESTS | {"command": "pytest"}}, "will leave no report"),
        (PROJECT, {"tests": TESTS | {"fail_to_pass": ["test_typo"]}}, "these tests: test_typo"),
    ],
)
def test_a_task_that_nothing_could_pass_gets_a_warning(case, tmp_path, files, settings, warning):
    case(files, **settings)
    [found] = read_benchmark(tmp_path).warnings
    assert warning in found.message


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (PROJECT, {"tests": TESTS}),
        (PROJECT | RUBRIC, {"server": {"command": "python app.py"}}),
        ({"project/admin.html": ""} | RUBRIC, {"entry": "/admin.html"}),
    ],
)
def test_a_passable_task_gets_none(case, tmp_path, files, settings):
    case(files, **settings)
    assert read_benchmark(tmp_path).warnings == ()
