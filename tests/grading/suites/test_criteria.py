"""How the names that a task lists are found in a report, and which changes are dropped."""

import pytest

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.suite_reports import read_report
from fullpass_formats.problems import InvalidInput
from grading.suites.criteria import ListedTests
from grading.suites.protection import dropped_paths

REPORT = b"""<?xml version="1.0"?><testsuites><testsuite>
<testcase classname="tests.test_a.Cart" name="test_sum[1::2]"/>
<testcase classname="tests.test_a" name="test_twin"/>
<testcase classname="tests.test_b" name="test_twin"><failure>Boom</failure></testcase>
<testcase classname="tests.test_b" name="test_torn"/>
<testcase classname="tests.test_b" name="test_torn"><error message="In teardown"/></testcase>
<testcase classname="one.spec.js" name="shows"/>
<testcase classname="two.spec.js" name="hides"/>
<testcase classname="two.spec.js" name="later"><skipped/></testcase>
</testsuite></testsuites>"""


def failure(name, **settings):
    return ListedTests(Suite(command="x", **settings), read_report(REPORT, "report")).failure(name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shows", ""),
        ("tests.test_a::test_twin", ""),
        ("tests/test_a.py::Cart::test_sum[1::2]", ""),
        ("test_twin", "Several tests are named test_twin. List it as classname::name."),
        ("tests.test_b::test_twin", "tests.test_b::test_twin: failed.\nBoom"),
        ("test_torn", "tests.test_b::test_torn: failed.\nIn teardown"),
        ("later", "two.spec.js::later: skipped."),
        ("absent", "absent did not run."),
    ],
)
def test_a_listed_test(name, expected):
    assert failure(name) == expected


@pytest.mark.parametrize(
    ("file", "may_skip", "passes"),
    [
        ("test/one.spec.js", (), True),
        ("tests/test_a.py", (), True),
        ("tests/test_b.py", (), False),
        ("two.spec.js", (), False),
        ("two.spec.js", ("two.spec.js::later",), True),
        ("ne.spec.js", (), False),
    ],
)
def test_a_listed_file_passes_when_all_of_its_tests_do(file, may_skip, passes):
    assert (not failure(file, unit="file", may_skip=may_skip)) == passes


@pytest.mark.parametrize(
    "content", [b"", b"All fine", b"<html/>", b"<testsuite>", b"<!DOCTYPE a []><testsuite/>", b"{}"]
)
def test_anything_else_is_no_report(content):
    with pytest.raises(InvalidInput):
        read_report(content, "report")


@pytest.mark.parametrize(
    ("path", "is_dropped"),
    [
        ("pkg/tests/data.json", True),
        ("pkg/__pycache__/cart.cpython-311.pyc", True),
        ("evil-1.0.dist-info/entry_points.txt", True),
        ("json.py", True),
        ("locked.py", True),
        ("django/test/client.py", False),
        ("pkg/json.py", False),
        ("queue.py", False),
        ("setup.cfg", False),
    ],
)
def test_which_changes_are_dropped(tmp_path, path, is_dropped):
    tests = Suite(command="x", protected=("locked.*",), editable=("setup.cfg",))
    changes, starting = {path: tmp_path / path}, {"queue.py": tmp_path / "queue.py"}
    assert bool(dropped_paths(changes, tests, starting, {"json", "queue"})) == is_dropped
