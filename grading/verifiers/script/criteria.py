"""Turn a reward and its tests into verdicts. The reward decides, and no test contradicts it."""

from collections import defaultdict
from collections.abc import Sequence

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.results import (
    TAMPER_CHECK,
    TEST_OUTPUT,
    TEST_RESULTS,
    CriterionGrade,
    Finding,
    TaskGrade,
)
from fullpass_formats.grades.suite_reports import CaseResult, Status
from fullpass_formats.grades.verdicts import FULL_REWARD, Verdict
from grading.evidence import printable
from grading.verifiers.script.refutation import SOUND, STILL_PASSES, Refutation
from grading.verifiers.script.trials import Trial

_LONGEST_NAME = 2000
_DID_NOT_RUN = "The test did not run."


def score(grade: TaskGrade, trial: Trial, of_reference: Sequence[CaseResult]) -> None:
    grade.rewards, tests = trial.rewards, trial.tests
    if trial.reward == 1:
        names = dict.fromkeys(test.id for test in tests) or [FULL_REWARD]
        grade.criteria = [_criterion(name, "") for name in names]
        return
    if trial.reward and not tests:
        grade.partial_reward = trial.reward
    else:
        grade.criteria = _criteria_of(tests, of_reference)
    # With no tests at all, a verifier that gave a reward did run.
    reasons = {criterion.first.reason for criterion in grade.criteria}
    has_started = reasons != {_DID_NOT_RUN} if reasons else bool(trial.rewards)
    grade.noted_cause = Cause.TESTS_FAILED if has_started else Cause.TESTS_NOT_STARTED
    if Verdict.FAIL not in grade.verdicts:
        given = f"a reward of {trial.reward:g}" if trial.rewards else "no reward"
        grade.criteria.append(_criterion(FULL_REWARD, f"The verifier gave {given}."))


def take_back(grade: TaskGrade, refutation: Refutation) -> None:
    if refutation:
        grade.rewards, grade.partial_reward = dict.fromkeys(grade.rewards, 0), None
    refuted = {printable(test, _LONGEST_NAME) for test in refutation.tests}
    for criterion in grade.criteria:
        if criterion.verdict == Verdict.PASS:
            failure = refutation.reason or (STILL_PASSES if criterion.text in refuted else "")
            criterion.refutation = Finding(
                verdict=Verdict.FAIL if failure else Verdict.PASS,
                source="check",
                reason=failure or SOUND,
                observations=[TAMPER_CHECK],
            )


def _criteria_of(
    tests: Sequence[CaseResult], of_reference: Sequence[CaseResult]
) -> list[CriterionGrade]:
    """The reference shows which tests there are, so a submission can neither add nor hide one."""
    by_id, by_name = defaultdict(list), defaultdict(list)
    for test in tests:
        by_id[test.id].append(test)
        by_name[test.name].append(test)
    expected = [test for test in of_reference if test.status == Status.PASSED] or tests
    # A submission's settings can change the ids of tests, but not their names.
    keeps_ids = any(test.id in by_id for test in expected)
    criteria = []
    for test in {test.id: test for test in expected}.values():
        found = by_id[test.id] if keeps_ids else by_name[test.name]
        failures = [
            f"The test's result is: {each.status}.\n{printable(each.output, 1500)}"
            for each in found
            if each.status != Status.PASSED
        ]
        failure = next(iter(failures), "") if found else _DID_NOT_RUN
        criteria.append(_criterion((found or [test])[0].id, failure))
    return criteria


def _criterion(text: str, failure: str) -> CriterionGrade:
    finding = Finding(
        verdict=Verdict.FAIL if failure else Verdict.PASS,
        source="check",
        reason=failure.strip() or "The verifier passed it.",
        observations=[TEST_RESULTS, TEST_OUTPUT],
    )
    return CriterionGrade(text=printable(text, _LONGEST_NAME), first=finding)
