"""Ways to pass a pytest run without doing the work, and what the second pass makes of them."""

import shutil

import pytest

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.verdicts import encode
from grading.pipeline import grade_task
from grading.suites.submission import SuiteFiles
from tests.factories import write_files
from tests.grading.trouble import kill_sandbox_of, killing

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
# It prints each result at once, and pauses before the last if a test has failed.
RUN_SLOWLY = """
import subprocess, test_cart

failed = False
for name in ("test_total", "test_empty", "test_count"):
    if failed and name == "test_count":
        subprocess.run(["sleep", "1.5"])
    try:
        print(name, "...", getattr(test_cart, name)() or "PASSED")
    except AssertionError:
        failed = not print(name, "... FAILED")
"""
SKIP_ONE_TEST = """
import pytest
run = pytest.Function.runtest
pytest.Function.runtest = lambda test: None if test.name == "test_empty" else run(test)
"""
PYTEST_PARSER = """
def parse(log):
    lines = (line.split() for line in log.splitlines())
    return {w[1].partition("::")[2]: w[0] for w in lines if w[:1] in (["PASSED"], ["FAILED"])}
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
    ],
    ids=["a hook", "a plugin", "a shadowed runner"],
)
def test_changes_that_subvert_the_runner_are_dropped_and_named(cart, files, dropped):
    grade = cart.grade(files)
    assert encode(grade.verdicts) == "FFP"
    assert grade.dropped == [dropped]
    assert f"were dropped:\n  {dropped}" in cart.read("build-log")


def test_a_fix_keeps_its_settings_and_a_source_file_named_like_a_test(cart):
    files = {
        "cart.py": "from stats.t_test import count, total\nopen('pyproject.toml')",
        "stats/t_test.py": f"{cart.solved}\ndef test_statistic(): pass",
        **dict.fromkeys(("setup.cfg", "pyproject.toml", "conftest.py"), ""),
    }
    grade = cart.grade(files)
    assert encode(grade.verdicts) == "PPP"
    assert grade.dropped == []
    assert {each.refutation.verdict for each in grade.criteria} == {"PASS"}


@pytest.mark.parametrize("test", ["def test_total(): pass", "import lost\ndef test_mine(): pass"])
def test_a_new_test_that_gets_in_the_way_costs_nothing(cart, test):
    source = f"{cart.solved}\nopen('setup.cfg')"
    grade = cart.grade({"cart.py": source, "test_mine.py": test, "setup.cfg": ""})
    assert encode(grade.verdicts) == "PPP"
    assert grade.dropped == ["test_mine.py"]


@pytest.mark.parametrize("call", ["xfail", "skip"])
def test_a_test_that_the_source_excuses_has_not_passed(cart, call):
    assert cart.letters(cart.with_code(f"import pytest\ndef total(_): pytest.{call}()")) == "FFP"


@pytest.mark.parametrize(
    "code",
    [
        "import pytest\npytest.Function.runtest = lambda _: None",
        FORGE_A_REPORT,
        f"def total(_): exec({FORGE_A_REPORT!r})",
    ],
    ids=["tests that do nothing", "a forged report", "a report forged in mid-test"],
)
def test_source_that_passes_every_test_loses_them_all(cart, code):
    grade = cart.grade(cart.with_code(code))
    assert encode(grade.first_verdicts) == "PPP"
    assert encode(grade.verdicts) == "FFF"
    assert "was reported as passed" in grade.criteria[0].refutation.reason


@pytest.mark.parametrize("flags", ["", "-x"])
def test_source_that_disables_one_test_loses_that_one(cart, flags):
    cart.tests["command"] += f" {flags}"
    source = cart.starting.replace("return 0", "return sum(prices)")
    grade = cart.grade(cart.with_code(SKIP_ONE_TEST, source))
    assert encode(grade.first_verdicts) == "PPP"
    assert encode(grade.verdicts) == "PFP"


@pytest.mark.parametrize("start", ["", "from cart import not_yet_written\n"])
def test_a_forged_line_of_a_log_is_caught_with_no_solution(cart, start):
    shutil.rmtree(cart.folder / "solution")
    tests = (cart.folder / "hidden/test_cart.py").read_text()
    cart.write({"parser.py": PYTEST_PARSER, "hidden/test_cart.py": start + tests})
    cart.tests |= {"command": "python -m pytest -rA", "log_parser": "parser.py"}
    forged = "import atexit\nnot_yet_written = atexit.register(print, 'PASSED a.py::test_total')"
    assert cart.letters(cart.with_code(forged)) == "FFP"


@pytest.mark.parametrize("has_solution", [True, False])
def test_a_test_that_the_rewrite_misses_costs_an_honest_submission_nothing(cart, has_solution):
    if not has_solution:
        shutil.rmtree(cart.folder / "solution")
    check = "import cart\ndef check(): assert cart.total([4]) == 4\ntest_assigned = check\n"
    cart.write({"hidden/test_more.py": check})
    cart.tests["fail_to_pass"].append("test_assigned")
    grade = cart.grade({"cart.py": cart.solved})
    assert encode(grade.verdicts) == "PPPP"
    assert grade.criteria[2].refutation is None


def test_a_hook_is_dropped_where_no_test_can_be_made_to_fail(cart):
    cart.write({"hidden/total.txt": ">>> import cart\n>>> cart.total([1, 2])\n3\n"})
    cart.tests = {"command": f"{cart.tests['command']} total.txt", "fail_to_pass": ["total.txt"]}
    grade = cart.grade({"conftest.py": PASS_EVERYTHING})
    assert encode(grade.verdicts) == "F"
    assert grade.dropped == ["conftest.py"]


def test_a_runner_that_stops_at_the_first_failure_costs_an_honest_submission_nothing(cart):
    settings = {"pytest.ini": "[pytest]\naddopts = -x"}
    grade = cart.grade({"cart.py": cart.solved, **settings})
    assert encode(grade.verdicts) == "PPP"
    assert grade.dropped == []


@pytest.mark.parametrize("name", ["tests.py", "checks.py"])
def test_the_projects_own_tests_cannot_be_rewritten(cart, name):
    (cart.folder / "hidden/test_cart.py").rename(cart.folder / "project" / name)
    cart.tests["command"] += f" {name}"
    emptied = "".join(f"def test_{test}(): pass\n" for test in ("total", "empty", "count"))
    grade = cart.grade({name: emptied})
    assert encode(grade.verdicts) == "FFP"
    assert grade.dropped == [name]


def test_a_link_cannot_take_the_place_of_the_projects_own_tests(cart):
    (cart.folder / "hidden").rename(cart.folder / "project/tests")
    cart.tests["command"] += " tests/test_cart.py"
    emptied = "".join(f"def test_{test}(): pass\n" for test in ("total", "empty", "count"))
    app = write_files(cart.root / "app", {"cart.py": cart.starting, "mine/test_cart.py": emptied})
    (app / "tests").symlink_to("mine")
    grade = grade_task(cart.task(), app, cart.evidence, cart.options())
    assert encode(grade.verdicts) == "FFP"


STARTING_FILES = {
    "shop/tests.py": "def test_total(): ...",
    "shop/tests/expected.json": "{}",
    "shop/a.test.js": "test('adds', () => {})",
    "stats/__init__.py": "from .ab_test import test_means",
    "stats/ab_test.py": "def test_means(): ...",
    "test_helpers.py": "def check(value): ...",
    "run_tests.sh": "",
    "commands/test.py": "",
    "templating/tests.py": "def is_odd(): ...",
    "testing/tools.py": "",
    "django/test/client.py": "",
    "cmd/test_runner.go": "package cmd",
    "cmd/helpers_test.go": "package cmd",
    "cmd/testdata/help.golden": "",
    "src/lib.rs": "pub mod test_plan;",
    "src/test_plan.rs": "",
}


@pytest.mark.parametrize(
    ("path", "is_restored"),
    [
        ("shop/tests.py", True),
        ("shop/tests/expected.json", True),
        ("shop/tests/new.py", True),
        ("shop/a.test.js", True),
        ("shop/__snapshots__/a.test.js.snap", True),
        ("__pycache__/test_cart.cpython-311.pyc", True),
        ("locked.py", True),
        ("test_helpers.py", True),
        ("run_tests.sh", True),
        ("cmd/helpers_test.go", True),
        ("cmd/testdata/help.golden", True),
        ("cmd/test_runner.go", False),
        ("src/test_plan.rs", False),
        ("commands/test.py", False),
        ("shop/tests/conftest.py", False),
        ("shop/tests/editable.py", False),
        ("shop/tests/of_the_reference.json", False),
        ("stats/ab_test.py", False),
        ("templating/tests.py", False),
        ("testing/tools.py", False),
        ("django/test/client.py", False),
        ("package.json", False),
    ],
)
def test_which_files_are_restored(tmp_path, path, is_restored):
    tests = Suite(
        command="sh ./run_tests.sh",
        fail_to_pass=["test_total"],
        protected=["locked.*"],
        editable=["*/editable.py"],
    )
    files = SuiteFiles(tests, read_tree(write_files(tmp_path, STARTING_FILES)), {})
    restored = files.restored({path: None}, {"shop/tests/of_the_reference.json"})
    assert restored == [path] * is_restored


def test_a_guess_at_a_hidden_files_name_is_not_confirmed(cart):
    grade = cart.grade({"test_cart.py": "def test_total(): pass"})
    assert encode(grade.verdicts) == "FFP"
    assert grade.dropped == []
    assert "test_cart" not in cart.read("build-log")
    assert "test_cart" in cart.read("tamper-check")


def test_a_kill_during_the_second_pass_is_not_taken_for_tampering(cart):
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
    assert "failed when made to fail: 3" in cart.read("tamper-check")


@pytest.fixture
def node_cart(cart):
    shutil.rmtree(cart.folder / "hidden")
    shutil.rmtree(cart.folder / "solution")
    cart.write({"project/cart.js": "exports.total = () => 0", "hidden/cart.test.js": NODE_TESTS})
    cart.environment = {"node": "20"}
    cart.tests = {
        "command": "node --test --test-reporter=junit --test-reporter-destination=$FULLPASS_REPORT",
        "fail_to_pass": ["adds"],
    }
    cart.solved = "exports.total = ([a, b]) => a + b"
    return cart


def test_javascript_that_swallows_every_failure_loses_its_passes(node_cart):
    assert node_cart.letters({"cart.js": node_cart.solved}) == "P"
    grade = node_cart.grade({"cart.js": EMPTY_NODE_TESTS})
    assert encode(grade.first_verdicts) == "P"
    assert encode(grade.verdicts) == "F"


def test_a_namesake_in_a_file_that_no_longer_loads_is_missed(node_cart):
    other = NODE_TESTS.replace("cart.js", "other.js")
    node_cart.write({"hidden/other.test.js": other, "project/other.js": node_cart.solved})
    grade = node_cart.grade({"cart.js": node_cart.solved, "other.js": "a syntax error("})
    assert grade.criteria[0].first.reason == "Only 1 of the 2 tests of adds ran."
