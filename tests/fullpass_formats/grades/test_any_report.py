"""Reports as runners really write them, and any results in any of those ways."""

import json
import random
from xml.sax.saxutils import escape, quoteattr

import pytest

from fullpass_formats.grades.suite_reports import (
    Status,
    read_report,
    results_as_json,
    results_from_json,
)

PIECES = ["adds", " ", "é", "😀", "<&>", '"', "'", "::", "[1-2]", "]]>", "\\x1b", "n" * 1500]
NOISE = [
    "\x1b[31m",
    "\x1b[0m",
    "\x07",
    "\x08",
    "\x0c",
    "\x00",
    "&#27;[1m",
    "&#x1B;",
    "&#0;",
    "\uffff",
    "]]>",
]
TAGS = {Status.PASSED: "system-out", Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def junit(rng, tests):
    cases = []
    for name, status in tests:
        start = f'<testcase classname="c" name={quoteattr(name)} time="0.001"'
        output = "".join(rng.choices([*NOISE, *map(escape, PIECES)], k=4))
        if rng.random() < 0.3:
            output = f"<![CDATA[{output.replace(']]>', ']]]]><![CDATA[>')}]]>"
        cases += [f"{start}/>"] * rng.choice([0, 0, 2])
        cases.append(f"{start}><{TAGS[status]}>{output}</{TAGS[status]}></testcase>\n")
    suite = f'<testsuite tests="{len(tests)}">{"".join(cases)}</testsuite>'
    return rng.choice(
        [suite, f'<?xml version="1.0" encoding="utf-8"?><testsuites>{suite}</testsuites>']
    )


def ctrf(rng, tests):
    listed = [{"name": n, "status": s, "message": rng.choice(NOISE)} for n, s in tests]
    return json.dumps({"results": {"tests": listed}}, indent=rng.choice([None, 1]))


@pytest.mark.parametrize("write", [junit, ctrf])
def test_any_results_are_read_back_and_kept_whole(write):
    for seed in range(100):
        rng = random.Random(seed)
        names = [f"{n}{''.join(rng.choices(PIECES, k=3))}" for n in range(rng.randrange(1, 8))]
        tests = [(name, rng.choice(list(TAGS))) for name in names]
        text = write(rng, tests).replace("\n", rng.choice(["\n", "\r\n"]))
        results = read_report(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), "report")
        kept = results_from_json(results_as_json(results))
        assert [(each.name, each.status) for each in kept] == tests, seed


def statuses(suite):
    return [each.status for each in read_report(suite.encode(), "report")]


def test_a_failed_attempt_that_was_run_again_is_no_pass():
    attempt = '<testcase classname="test_b" name="test_bad" time="0.001" />'
    last = '<testcase classname="test_b" name="test_bad"><failure>E assert 0</failure></testcase>'
    assert statuses(f'<testsuite name="pytest" tests="1">{attempt * 2}{last}</testsuite>') == [
        "failed"
    ]


def test_two_tests_with_one_name_are_both_read():
    cases = '<testcase name="a" time="0.001"/><testcase name="a"><failure/></testcase>'
    assert statuses(f'<testsuite tests="2">{cases}</testsuite>') == ["passed", "failed"]


def test_a_todo_that_jest_does_not_count_is_no_pass():
    cases = '<testcase name=" adds" time="0.003"/><testcase name=" later" time="0"/>'
    assert statuses(f'<testsuite tests="1">{cases}</testsuite>') == ["passed", "todo"]


@pytest.mark.parametrize(
    "text",
    ["'&lt;![CDATA[x]]>' == 'y'", "<![CDATA['<![CDATA[x]]\x1b[39m>' == 'y']]>"],
    ids=["as Node writes it", "with a colour inside"],
)
def test_a_failure_may_quote_the_end_of_a_cdata_section(text):
    report = f'<testsuites><testcase name="a"><failure>{text}</failure></testcase></testsuites>'
    [result] = read_report(report.encode(), "report")
    assert result.output == "'<![CDATA[x]]>' == 'y'"


@pytest.mark.parametrize("status", ["notrun", "disabled"], ids=["GoogleTest", "CTest"])
def test_a_disabled_test_is_no_pass(status):
    case = f'<testcase name="off" time="0" status="{status}"/>'
    assert statuses(f'<testsuite tests="1">{case}</testsuite>') == ["skipped"]


def test_the_reports_of_several_classes_may_be_joined():
    report = '<?xml version="1.0"?>\n<testsuite><testcase name="a">{}</testcase></testsuite>\n'
    quoting = report.format(f"<system-out><![CDATA[{report}]]></system-out>")
    assert statuses(quoting + report.format("<failure/>")) == ["passed", "failed"]


@pytest.mark.parametrize("said", ["<![CDATA[", '<a><?xml version="1.0"?>'])
def test_a_comment_may_quote_xml_as_nodes_diagnostics_do(said):
    assert statuses(f'<testsuites><testcase name="a"/><!-- {said} --></testsuites>') == ["passed"]
