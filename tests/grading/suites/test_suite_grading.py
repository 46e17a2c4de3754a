"""Grading by a task's own tests: submissions, reports, and whose fault a failure is."""

import json
import shutil

import pytest

from fullpass_formats.grades.suite_reports import results_from_json
from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import BrokenCheck, EnvironmentFailed, EnvironmentUnavailable
from grading.local.run_summary import explain_failures
from grading.pipeline import grade_task
from tests.grading.trouble import kill_sandbox_of, killing
from tests.suite_runs import RIGHT, commit_all

SERVED_TEST = """import socket, subprocess, time, urllib.request

def test_served():
    subprocess.Popen(["python", "-m", "http.server", "-b", "127.0.0.1", "8123"])
    time.sleep(2)
    while socket.socket().connect_ex(("127.0.0.1", 8123)):
        time.sleep(0.1)
    urllib.request.urlopen("http://127.0.0.1:8123")
"""


def test_a_finished_folder_passes_with_no_browser(cart):
    assert cart.letters({"cart.py": cart.solved}, chromium="/no/such/chromium") == "PPP"


def test_a_patch_gets_credit_for_each_test_that_it_fixes(cart):
    grade = cart.grade(RIGHT)
    assert encode(grade.verdicts) == "PFP"
    assert "assert 0 is None" in grade.criteria[1].first.reason
    results = results_from_json(cart.read("test-results").encode())
    assert {result.id: result.status for result in results} == {
        "test_cart::test_total": "passed",
        "test_cart::test_empty": "failed",
        "test_cart::test_count": "passed",
    }
    assert cart.read("diff") == RIGHT
    assert {o.id for o in grade.observations if o.safe_for_submitter} == {"diff", "build-log"}


@pytest.mark.parametrize(
    ("patch", "outcome", "message"),
    [
        (RIGHT.replace("return 0", "return 7"), Outcome.BUILD_FAILED, "does not apply"),
        ("I fixed it.\n", Outcome.BUILD_FAILED, "does not apply"),
    ],
)
def test_a_useless_patch_scores_zero_and_says_so(cart, patch, outcome, message):
    grade = cart.grade(patch)
    assert grade.outcome == outcome
    assert message in grade.message
    assert encode(grade.verdicts) == "FFF"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (RIGHT.replace("return 0", "return 7"), "patch_failed"),
        ("\n", "no_changes"),
        (RIGHT, "tests_failed"),
    ],
)
def test_a_failure_has_its_cause(cart, patch, cause):
    assert cart.grade(patch).cause == cause


def test_breaking_a_test_that_passed_is_a_cause_of_its_own(cart):
    assert cart.grade({"cart.py": cart.solved.replace("len(", "0 * len(")}).cause == "broke_passing"


def test_a_syntax_error_is_told_once(cart):
    grade = cart.grade({"cart.py": "def total(:\n"})
    assert grade.cause == "tests_not_started"
    said = "\n".join(explain_failures(cart.task(), grade, cart.evidence))
    assert said.startswith("The tests could not start, so every criterion fails.")
    assert "SyntaxError" in said
    assert "did not run" not in said


@pytest.mark.parametrize("submission", ["\n", {}], ids=["an empty patch", "an unchanged folder"])
def test_an_untouched_task_has_one_score(cart, submission):
    assert cart.letters(submission) == "FFP"


@pytest.mark.parametrize("sandbox", [True, False])
def test_an_emptied_folder_is_gone_and_comes_back_for_the_next_submission(cart, sandbox):
    shutil.rmtree(cart.folder / "solution")
    cart.write({"project/old/notes.txt": "Old.\n"})
    cart.tests["command"] = f"test ! -e old && {cart.tests['command']}; true"
    deletion = "--- a/old/notes.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-Old.\n"
    assert cart.letters(deletion, sandbox=sandbox) == "FFP"
    assert cart.letters(RIGHT, sandbox=sandbox) == "FFF"


def test_a_change_of_the_same_size_is_not_hidden_by_cached_bytecode(cart):
    cart.write({"project/cart.py": cart.solved.replace("sum(", "max(")})
    assert cart.letters({"cart.py": cart.solved}) == "PPP"


def test_a_missing_report_after_broken_imports_is_the_submissions(cart):
    cart.write({"hidden/conftest.py": "import cart\n"})
    grade = cart.grade({"cart.py": "import no_such_module\n"})
    assert encode(grade.verdicts) == "FFF"
    assert grade.criteria[0].first.reason == "The tests left no report."


def test_tests_that_hang_score_zero(cart):
    shutil.rmtree(cart.folder / "solution")
    cart.tests["seconds"] = 1
    grade = cart.grade(cart.with_code("import time; time.sleep(600)"))
    assert grade.outcome == Outcome.APP_TIMEOUT


@pytest.mark.parametrize("second_pass", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_tests_that_pass_and_then_leave_a_thread_running_have_passed(cart, second_pass):
    cart.tests |= {"seconds": 8, "second_pass": second_pass}
    thread = "import threading, time\nthreading.Thread(target=time.sleep, args=(600,)).start()"
    assert cart.letters(cart.with_code(thread, cart.solved)) == "PPP"


def test_a_tool_that_the_solution_misses_too_is_our_fault(cart):
    cart.write({"hidden/test_dot.py": "import os\ndef test_dot(): assert not os.system('nodot')"})
    cart.tests["pass_to_pass"].append("test_dot")
    with pytest.raises(EnvironmentFailed, match="own solution fails") as fault:
        cart.grade({"cart.py": cart.solved})
    assert "nodot" in fault.value.detail
    assert "test_dot" not in str(fault.value)


def test_the_solution_is_run_once_for_many_failing_submissions(cart):
    cart.grade(RIGHT)
    store = cart.cache
    kept = {file: file.stat().st_mtime_ns for file in store.glob("*/results.json")}
    assert cart.letters({"notes.txt": ""}) == "FFP"
    assert kept
    assert {file: file.stat().st_mtime_ns for file in store.glob("*/results.json")} == kept


def test_a_runner_that_is_not_installed_is_our_fault(cart):
    cart.environment["pip"] = []
    with pytest.raises(EnvironmentFailed, match="cannot start"):
        cart.grade(RIGHT)


@pytest.mark.parametrize(
    "command",
    [
        "echo Starting; python -m no_such_runner $FULLPASS_REPORT",
        "python -m pytest --ctrf=$FULLPASS_REPORT",
    ],
)
def test_a_command_that_no_submission_could_start_is_our_fault(cart, command):
    cart.tests["command"] = command
    with pytest.raises(EnvironmentFailed, match="cannot start"):
        cart.grade(RIGHT)


def test_a_script_that_the_submission_was_to_write_is_its_own_to_lack(cart):
    cart.write({"solution/make.py": ""})
    cart.tests["command"] = f"python make.py && {cart.tests['command']}"
    assert cart.letters(RIGHT) == "FFF"


def test_a_killed_sandbox_does_not_fail_the_tests(cart):
    cart.write({"hidden/test_served.py": SERVED_TEST})
    cart.tests["pass_to_pass"] = ["test_served"]
    with killing(lambda command: command.startswith("python -m http.server"), kill=kill_sandbox_of):
        assert cart.letters({"cart.py": cart.solved}) == "PPP"


def test_a_submission_cannot_pass_its_failure_off_as_a_missing_runner(cart):
    assert cart.letters(cart.with_code("import os; os._exit(127)")) == "FFF"


def test_packages_that_do_not_install_are_our_fault(cart):
    cart.environment["pip"] = ["pytest==0.0.0.1"]
    with pytest.raises(EnvironmentFailed, match="did not install"):
        cart.grade(RIGHT)


def test_a_python_that_cannot_be_had_is_named(cart, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    cart.environment["python"] = "3.99"
    with pytest.raises(EnvironmentUnavailable, match=r"no Python 3\.99"):
        cart.grade(RIGHT)


def test_the_setup_command_runs_once_and_its_failure_is_our_fault(cart):
    cart.tests["setup"] = "date +%N > stamp"
    cart.tests["command"] = f"cat stamp; {cart.tests['command']}"
    stamps = {cart.grade(RIGHT) and cart.read("test-output").split()[0] for _ in range(2)}
    assert len(stamps) == 1
    cart.tests["setup"] = "false"
    with pytest.raises(EnvironmentFailed, match="setup command"):
        cart.grade(RIGHT)


def test_a_log_parser_stands_in_for_the_report(cart):
    parser = "def parse(log): return dict(l.split()[1::-1] for l in log.splitlines() if '::' in l)"
    cart.write({"parser.py": parser})
    cart.tests = {
        "command": "python -m pytest -rA --tb=no; head -c 3000000 /dev/zero | tr '\\0' .",
        "log_parser": "parser.py",
        "fail_to_pass": ["test_cart.py::test_total", "test_cart.py::test_empty"],
    }
    assert cart.letters(RIGHT) == "PF"
    cart.write({"parser.py": "def parse(log): return 1 / 0"})
    with pytest.raises(BrokenCheck):
        cart.grade(RIGHT)


def test_a_project_in_a_repository_is_graded_without_its_history(cart, tmp_path):
    repository = (cart.folder / "project").rename(tmp_path / "repository")
    commit = commit_all(repository)
    cart.tests["command"] = f"test ! -e .git && {cart.tests['command']}"
    task = cart.task(repository={"path": "../../repository", "commit": commit})
    assert cart.letters(RIGHT, task=task) == "PFP"
    untouched = grade_task(task, task.starting_app, cart.evidence, cart.options())
    assert encode(untouched.verdicts) == "FFP"


def test_a_task_with_no_environment_may_write_ctrf(cart):
    tests = [{"name": "adds", "status": "passed"}, {"name": "rounds", "status": "skipped"}]
    cart.write({"hidden/report.json": json.dumps({"results": {"tests": tests}})})
    shutil.rmtree(cart.folder / "solution")
    cart.environment = None
    cart.tests = {"command": "cp report.json $FULLPASS_REPORT", "fail_to_pass": ["adds", "rounds"]}
    assert cart.letters(RIGHT) == "PF"
