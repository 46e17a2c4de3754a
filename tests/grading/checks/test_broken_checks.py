"""Every broken check of a task is reported by one grading."""

import pytest

from fullpass_formats.benchmarks.tasks import Task
from grading.faults import BrokenCheck
from grading.options import GradingOptions
from grading.pipeline import grade_task

CHECKS = """
def criterion_1(page): 1 / 0
def criterion_2(page): return True
def criterion_3(page): pass
def refute_3(page): page.no_such_method()
"""


@pytest.mark.long
def test_all_broken_checks_are_named_at_once(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/index.html").write_text("<p>A page with enough words on it.</p>")
    (tmp_path / "checks.py").write_text(CHECKS)
    (tmp_path / "evidence").mkdir()
    task = Task("t", tmp_path, "Do it.", ("a", "b", "c"), frozenset({1, 2, 3}))
    with pytest.raises(BrokenCheck) as raised:
        grade_task(task, task.starting_app, tmp_path / "evidence", GradingOptions())
    named = [line for line in raised.value.detail.splitlines() if line.startswith(("cri", "ref"))]
    assert named == [
        "criterion_1 is broken:",
        'criterion_2 returned True, not None or "PARTIAL".',
        "refute_3 is broken:",
    ]
