"""A calibration's figures, against counts made on paper."""

import pytest

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome, decode
from grading.local.calibration import CalibratedApp, Calibration, report_on


def grade(first, refuted=None, **fields):
    criteria = [
        CriterionGrade(
            first=Finding(verdict=one, source="model"),
            refutation=Finding(verdict=other, source="model"),
        )
        for one, other in zip(decode(first), decode(refuted or first), strict=True)
    ]
    return TaskGrade(task_id="t", outcome=Outcome.GRADED, criteria=criteria, **fields)


def test_the_judge_is_compared_with_the_checks_final_verdicts():
    judged = [grade("PPPP", "PPPF", replies=3, unreadable_replies=1), grade("PHFF", replies=2)]
    comparisons = [CalibratedApp(grade("PPPF", "PPFF"), judged)]
    report = report_on(Calibration("openai:x", comparisons, {"judge": Usage(1200, output=5)}))
    assert (report.before_refutation.agreed, report.after_refutation.agreed) == (5, 6)
    assert report.after_refutation.kappa == pytest.approx((6 / 8 - 28 / 64) / (1 - 28 / 64))
    assert (report.between_repeats.agreed, report.between_repeats.compared) == (2, 4)
    assert report.confusion["PASS"] == {"PASS": 3, "PARTIAL": 1, "FAIL": 0}
    assert (report.false_passes, report.not_passed_by_checks) == (1, 4)
    assert (report.overturned, report.credited) == (1, 6)
    assert (report.unreadable_replies, report.replies) == (1, 5)
    assert "6 of 8 (75.0%), kappa 0.56" in str(report)
    assert "1,200 fresh input, 5 output" in str(report)


def test_neither_an_unreadable_grading_nor_a_broken_app_is_a_verdict():
    broken = TaskGrade.zero("t", 2, Outcome.BUILD_FAILED, "It did not build.")
    comparisons = [CalibratedApp(grade("FF"), [None]), CalibratedApp(broken, [broken])]
    report = report_on(Calibration("openai:x", comparisons, {}))
    assert (report.gradings, report.unreadable_gradings, report.unscored_gradings) == (2, 1, 1)
    assert report.after_refutation.agreement is None
    assert "not measured" in str(report)
