from types import SimpleNamespace

import pytest

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.suite_reports import CaseResult, Status
from grading.local.run_summary import explain_failures
from grading.verifiers.script.criteria import score

REFERENCE = [CaseResult(name, Status.PASSED) for name in "abcde"]


def graded(tests, rewards, reference=REFERENCE):
    grade = TaskGrade(task_id="t", outcome="graded", criteria=[])
    score(grade, SimpleNamespace(tests=tests, rewards=rewards, reward=0), reference)
    return grade


@pytest.mark.parametrize(
    ("tests", "rewards", "reference", "cause"),
    [
        ([CaseResult("a", Status.FAILED)], {"reward": 0}, REFERENCE, "tests_failed"),
        ([CaseResult("an import", Status.FAILED)], {"reward": 0}, REFERENCE, "tests_not_started"),
        ([], {"reward": 0}, [], "tests_failed"),
        ([], {}, [], "tests_not_started"),
    ],
)
def test_a_verifiers_failure_has_its_cause(tests, rewards, reference, cause):
    assert graded(tests, rewards, reference).cause == cause


def test_a_reason_that_tests_share_is_told_once(tmp_path):
    failed = [CaseResult(name, Status.FAILED, output="No database.") for name in "abc"]
    grade = graded(failed, {"reward": 0})
    assert list(explain_failures(SimpleNamespace(criteria=()), grade, tmp_path)) == [
        "Criterion 1 is FAIL: a",
        "    The test's result is: failed.",
        "    No database.",
        "    The same for criterion 2, 3.",
        "Criterion 4 is FAIL: d",
        "    The test did not run.",
        "    The same for criterion 5.",
    ]
