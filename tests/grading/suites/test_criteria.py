"""How the names that a task lists are found in a report."""

import pytest

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.suite_reports import CaseResult, Status, read_report
from fullpass_formats.problems import InvalidInput
from grading.suites.criteria import ListedTests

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


def listed_in(*cases, control=None):
    report = "".join(f'<testcase classname="test" name="twin" {case}/>' for case in cases)
    results = read_report(f"<testsuite>{report}</testsuite>".encode(), "report")
    return ListedTests(Suite(command="x"), results, control)


@pytest.mark.parametrize("name", ["twin", "test::twin", "test::twin #1"])
def test_one_of_two_namesakes_is_not_enough(name):
    assert not listed_in("", "", control=listed_in("", "")).failure(name)
    assert listed_in("", control=listed_in("", "")).failure(name)


def test_namesakes_are_told_apart_by_their_files():
    both = listed_in('file="/project/a.test.js"', 'file="/project/b.test.js"')
    assert both.names() == ["a.test.js::test::twin", "b.test.js::test::twin"]
    only_a = listed_in('file="/elsewhere/a.test.js"', control=both)
    assert not only_a.failure("a.test.js::test::twin")
    assert only_a.failure("b.test.js::test::twin")


def test_a_number_picks_one_test_in_whatever_order_the_files_finish():
    in_a, in_b = (
        [CaseResult("twin", Status.PASSED, file="a.js")] * 2,
        [CaseResult("twin", Status.FAILED, file="b.js")],
    )
    for results in (in_a + in_b, in_b + in_a):
        listed = ListedTests(Suite(command="x"), results)
        assert [name for name in listed.names() if listed.failure(name)] == ["twin #3"]


def test_a_title_that_ends_in_a_number_is_not_taken_for_another():
    listed = ListedTests(Suite(command="x"), [CaseResult("sorts", Status.PASSED)])
    assert listed.failure("sorts #1") == "sorts #1 did not run."


def test_namesakes_whose_title_ends_in_a_number_are_found_by_their_files():
    results = [CaseResult("fixes #12", Status.PASSED, file=file) for file in ("a.js", "b.js")]
    listed = ListedTests(Suite(command="x"), results)
    assert [listed.find(name) for name in listed.names()] == [[each] for each in results]
