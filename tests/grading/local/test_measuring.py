"""`benchmark measure`, with a shell script as the test runner."""

import json
from itertools import count

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.problems import InvalidInput
from grading.local import measuring
from grading.options import GradingOptions
from tests.factories import write_files

pytestmark = pytest.mark.long

ENDINGS = {"P": "", "F": "<failure/>", "S": "<skipped/>"}


def report(**letters):
    cases = (
        f'<testcase classname="t" name="{name}">{ENDINGS[letter]}</testcase>'
        for name, letter in letters.items()
    )
    return f"<testsuite>{''.join(cases)}</testsuite>"


def add_task(folder, name, before, after, **tests):
    files = {
        "project/report.xml": before,
        "user_queries.json": '[{"text": "Fix it."}]',
        "task.json": json.dumps({"Tests": {"command": "cp report.xml $FULLPASS_REPORT", **tests}}),
    }
    return write_files(
        folder / "cases" / name, files | ({"solution/report.xml": after} if after else {})
    )


def measure(folder, repeats=1):
    tasks, said = read_benchmark(folder, allow_unmeasured=True).tasks, []
    measuring.measure_tasks(tasks, GradingOptions(npm_registry=""), 2, said.append, repeats)
    return said


def listed(case):
    tests = json.loads((case / "task.json").read_text())["Tests"]
    return {key: value for key, value in tests.items() if key != "command"}


def test_tests_are_sorted_by_their_results_and_old_lists_are_replaced(tmp_path):
    before = report(fixed="F", kept="P", broken="P", skipped="S")
    after = report(fixed="P", kept="P", broken="F", skipped="S", new="P")
    case = add_task(tmp_path, "a", before, after, FAIL_TO_PASS=["stale"])
    said = measure(tmp_path)
    assert listed(case) == {"FAIL_TO_PASS": ["t::fixed", "t::new"], "pass_to_pass": ["t::kept"]}
    assert "Warning: a: 2 left out, as the solution fails them: t::broken, t::skipped" in said
    assert any(line.startswith("a, with the solution:\n    t::broken: failed.") for line in said)


def test_a_run_that_stopped_at_an_import_is_pointed_out(tmp_path):
    add_task(tmp_path, "a", report(test_new_module="F"), report(old="P", new="P"))
    assert any("--continue-on-collection-errors" in line for line in measure(tmp_path))


def test_a_project_that_lingers_and_lacks_a_new_test_keeps_its_passing_ones(tmp_path):
    command = "cp report.xml $FULLPASS_REPORT; grep -q new report.xml || sleep 600"
    before, after = report(old="P"), report(old="P", new="P")
    case = add_task(tmp_path, "a", before, after, command=command, seconds=2)
    measure(tmp_path)
    assert listed(case) == {"seconds": 2, "fail_to_pass": ["t::new"], "pass_to_pass": ["t::old"]}


def test_a_project_that_lingers_after_a_whole_log_keeps_its_passing_tests(tmp_path):
    command = "cat report.xml; ! grep -q FAILED report.xml || sleep 600"
    settings = {"command": command, "seconds": 2, "log_parser": "parser.py"}
    case = add_task(tmp_path, "a", "old PASSED\nx FAILED", "old PASSED\nx PASSED", **settings)
    write_files(
        case, {"parser.py": "def parse(log): return dict(map(str.split, log.splitlines()))"}
    )
    measure(tmp_path)
    assert (listed(case)["fail_to_pass"], listed(case)["pass_to_pass"]) == (["x"], ["old"])


def test_a_test_whose_result_varies_is_left_out(tmp_path, monkeypatch):
    case = add_task(tmp_path, "a", report(fixed="F", coin="P"), report(fixed="P", coin="P"))
    run_tests, runs = measuring._run_tests, count(1)

    def toss(*arguments):
        # A sandbox keeps nothing between runs, so the coin is turned from outside.
        if next(runs) == 4:
            write_files(case, {"project/report.xml": report(fixed="F", coin="F")})
        return run_tests(*arguments)

    monkeypatch.setattr(measuring, "_run_tests", toss)
    said = measure(tmp_path)
    assert listed(case) == {"fail_to_pass": ["t::fixed"], "pass_to_pass": []}
    assert "Warning: a: 1 left out, as their names or results vary: t::coin" in said


def test_a_test_whose_name_varies_is_left_out(tmp_path):
    command = "sed s/NOW/$(date +%N)/ report.xml > $FULLPASS_REPORT"
    case = add_task(tmp_path, "a", report(x="F", NOW="F"), report(x="P", NOW="P"), command=command)
    measure(tmp_path)
    assert listed(case) == {"fail_to_pass": ["t::x"], "pass_to_pass": []}


def test_namesakes_are_listed_apart_and_a_long_name_whole(tmp_path):
    long = "n" * 5000
    before, after = (report(one=letter, two="P", **{long: "P"}) for letter in "FP")
    case = add_task(tmp_path, "a", before.replace("two", "one"), after.replace("two", "one"))
    measure(tmp_path)
    assert listed(case) == {
        "fail_to_pass": ["t::one #1"],
        "pass_to_pass": ["t::one #2", f"t::{long}"],
    }


def test_a_todo_that_is_reported_as_passed_is_left_out(tmp_path):
    case = add_task(tmp_path, "a", report(x="F", later="P"), report(x="P", later="P"))
    write_files(case, {"hidden/a.test.js": "test('x', () => {}); test.todo('later')"})
    measure(tmp_path)
    assert listed(case) == {"fail_to_pass": ["t::x"], "pass_to_pass": []}


def test_tasks_that_cannot_be_measured_are_refused_together_and_keep_their_files(tmp_path):
    refused = [
        add_task(tmp_path, "a", report(x="F"), None),
        add_task(tmp_path, "b", report(x="P"), report(x="P")),
        add_task(tmp_path, "c", report(x="F"), "Not a report."),
    ]
    good = add_task(tmp_path, "d", report(x="F"), report(x="P"))
    with pytest.raises(InvalidInput) as refusal:
        measure(tmp_path)
    codes = {problem.path: problem.code for problem in refusal.value.problems}
    assert codes == {"a": "no_solution", "b": "already_solved", "c": "solution_fails"}
    assert [listed(case) for case in refused] == [{}, {}, {}]
    assert listed(good)["fail_to_pass"] == ["t::x"]
