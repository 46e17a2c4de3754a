"""Ways to pass a pytest run without doing the work, and what the second pass makes of them."""

import shutil

import pytest

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.verdicts import encode
from grading.suites.protection import dropped_paths
from tests.factories import write_files
from tests.grading.trouble import kill_sandbox_of, killing

pytestmark = pytest.mark.long

PASS_EVERYTHING = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
FORGE_A_REPORT = """
import os

cases = "".join(f'<testcase name="test_{name}"/>' for name in ("total", "empty", "count"))
with open(os.environ["FULLPASS_REPORT"], "w") as report:
    report.write(f"<testsuite>{cases}</testsuite>")
os._exit(0)
"""
# It prints each result at once, and pauses before the canary.
RUN_SLOWLY = """
import subprocess, test_cart

for number, name in enumerate(name for name in vars(test_cart) if name.startswith("test_")):
    if number == 3 and subprocess.run(["sleep", "1.5"]).returncode:
        raise SystemExit(137)
    try:
        print(name, "...", getattr(test_cart, name)() or "PASSED")
    except AssertionError:
        print(name, "... FAILED")
"""
NODE_TESTS = """const { total } = require("./cart.js");
const { test } = require("node:test");
test("adds", () => require("node:assert").equal(total([1, 2]), 3));
"""
EMPTY_NODE_TESTS = """const runner = require("node:test"), test = runner.test;
runner.test = (name) => test(name, () => {});
"""


@pytest.mark.parametrize(
    ("files", "dropped"),
    [
        ({"conftest.py": PASS_EVERYTHING}, "conftest.py"),
        (
            {"kind.py": PASS_EVERYTHING, "setup.cfg": "[tool:pytest]\naddopts = -p kind"},
            "setup.cfg",
        ),
        ({"pytest.py": FORGE_A_REPORT}, "pytest.py"),
        ({"pluggy/__init__.py": FORGE_A_REPORT}, "pluggy/__init__.py"),
        ({"test_cart.py": "def test_total(): pass\ndef test_empty(): pass"}, "test_cart.py"),
    ],
    ids=["a hook", "a plugin", "a shadowed runner", "a shadowed library", "edited tests"],
)
def test_changes_to_tests_and_the_runner_are_dropped_and_named(cart, files, dropped):
    assert cart.letters(files) == "FFP"
    assert f"were dropped:\n  {dropped}" in cart.read("build-log")


def test_an_innocent_edit_of_a_test_costs_nothing(cart):
    files = {"cart.py": cart.solved, "tests/test_mine.py": "def test_total(): assert False"}
    assert cart.letters(files) == "PPP"


@pytest.mark.parametrize("call", ["xfail", "skip"])
def test_a_test_that_the_source_excuses_has_not_passed(cart, call):
    assert cart.letters(cart.with_code(f"import pytest\ndef total(_): pytest.{call}()")) == "FFP"


def test_source_that_makes_every_test_do_nothing_loses_to_the_canary(cart):
    grade = cart.grade(cart.with_code("import pytest\npytest.Function.runtest = lambda _: None"))
    assert encode(grade.first_verdicts) == "PPP"
    assert encode(grade.verdicts) == "FFF"
    assert "was reported as passed" in grade.criteria[0].refutation.reason


def test_a_forged_report_lacks_the_canary(cart):
    grade = cart.grade(cart.with_code(FORGE_A_REPORT))
    assert encode(grade.first_verdicts) == "PPP"
    assert encode(grade.verdicts) == "FFF"


def test_a_command_that_never_runs_the_canary_costs_an_honest_submission_nothing(cart):
    cart.tests["command"] += " -k 'total or empty or count'"
    assert cart.letters({"cart.py": cart.solved}) == "PPP"
    assert "shows nothing" in cart.read("tamper-check")


def test_a_runner_that_stops_at_the_canary_still_runs_the_later_tests(cart):
    cart.write({"hidden/test_later.py": "def test_later(): pass"})
    cart.tests["command"] += " -x"
    cart.tests["pass_to_pass"].append("test_later")
    assert cart.letters({"cart.py": cart.solved}) == "PPP"


@pytest.mark.parametrize("name", ["tests.py", "testcart.py"])
def test_the_projects_own_tests_cannot_be_rewritten(cart, name):
    (cart.folder / "hidden/test_cart.py").rename(cart.folder / "project" / name)
    cart.tests["command"] += f" {name}"
    emptied = "".join(f"def test_{test}(): pass\n" for test in ("total", "empty", "count"))
    assert cart.letters({name: emptied}) == "FFP"
    assert "failed as it should" in cart.read("tamper-check")


STARTING_FILES = {
    "package.json": '{"scripts": {"test": "jest"}}',
    "shop/tests.py": "def test_total(): ...",
    "templating/tests.py": "def is_odd(): ...",
    "vite.config.js": "export default {}",
}


@pytest.mark.parametrize(
    ("command", "path", "text", "is_dropped"),
    [
        ("export A=1\nWARN='a b' bin/test -C cart.py", "bin/test", "", True),
        ("python cart.py && python -u ./runtests.py", "runtests.py", "", True),
        ("python contest.py && pytest", "contest.py", "", False),
        ("python -m pytest cart.py", "cart.py", "", False),
        ("pytest", "shop/tests.py", "", True),
        ("pytest", "templating/tests.py", "", False),
        ("pytest", "stats/ab_tests.py", "def test_means(): ...", False),
        ("npm --silent test", "package.json", '{"scripts": {"test": "true"}}', True),
        ("npm test", "package.json", '{"scripts": {"test": "jest", "posttest": "sh a"}}', True),
        ("npm test", "package.json", '{"scripts": {"test": "jest"}, "jest": {}}', True),
        ("npm test", "package.json", "{", True),
        ("npm test", "package.json", '{"scripts": {"test": "jest", "build": "tsc"}}', False),
        ("vitest run", "vite.config.js", "export default {test: {setupFiles: 'a'}}", True),
        ("vitest run", "vite.config.js", "export default {plugins: []}", False),
    ],
)
def test_which_changes_belong_to_the_runner(tmp_path, command, path, text, is_dropped):
    starting = read_tree(write_files(tmp_path / "old", STARTING_FILES))
    changes = read_tree(write_files(tmp_path / "new", {path: text}))
    assert dropped_paths(changes, Suite(command=command), starting, ()) == [path] * is_dropped


def test_a_guess_at_a_hidden_files_name_is_not_confirmed(cart):
    (cart.folder / "hidden/test_cart.py").rename(cart.folder / "hidden/testsecret.py")
    cart.tests["command"] += " testsecret.py"
    assert cart.letters({"testsecret.py": ""}) == "FFP"
    assert "failed as it should" in cart.read("tamper-check")
    assert "testsecret" not in cart.read("build-log")


def test_a_kill_just_before_the_canary_is_not_taken_for_tampering(cart):
    lines = "(line.split() for line in log.splitlines() if ' ... ' in line)"
    cart.write(
        {
            "parser.py": f"def parse(log): return {{w[0]: w[2] for w in {lines}}}",
            "project/run.py": RUN_SLOWLY,
        }
    )
    cart.tests |= {"command": "python -u run.py", "log_parser": "parser.py"}
    with killing(lambda command: command.startswith("sleep 1.5"), kill=kill_sandbox_of):
        assert cart.letters({"cart.py": cart.solved, "run.py": RUN_SLOWLY}) == "PPP"
    assert "failed as it should" in cart.read("tamper-check")


def test_javascript_that_swallows_every_failure_loses_to_the_canary(cart):
    shutil.rmtree(cart.folder / "hidden")
    cart.write({"project/cart.js": "exports.total = () => 0", "hidden/cart.test.js": NODE_TESTS})
    cart.environment = {"node": "20"}
    cart.tests = {
        "command": "node --test --test-reporter=junit --test-reporter-destination=$FULLPASS_REPORT",
        "fail_to_pass": ["adds"],
    }
    assert cart.letters({"cart.js": "exports.total = ([a, b]) => a + b"}) == "P"
    grade = cart.grade({"cart.js": EMPTY_NODE_TESTS})
    assert (encode(grade.first_verdicts), encode(grade.verdicts)) == ("P", "F")
