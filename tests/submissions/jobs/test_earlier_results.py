"""An app that was graded before takes that result. The browser is left out."""

import pytest

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from grading.options import GradingOptions
from leaderboard.models import Criterion
from leaderboard.results import evidence
from submissions.jobs import task_grading
from tests import factories
from tests.factories import run_files, submit, work

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def graded(monkeypatch):
    """The tasks that reached the pipeline. Each grading's reason has its number."""
    tasks = []

    def grade_task(task, *arguments, **options):
        tasks.append(task.id)
        finding = Finding(verdict="PASS", source="check", reason=f"Grading {len(tasks)}")
        return TaskGrade(
            task_id=task.id, outcome="graded", criteria=[CriterionGrade(first=finding)] * 2
        )

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    return tasks


def finished(*arguments, **options):
    run = submit(*arguments, **options)
    work()
    run.refresh_from_db()
    assert run.status == "graded"
    return run


def evidence_of(run):
    return dict(run.assessment.results.values_list("task__key", "evidence"))


def test_only_the_changed_task_is_graded_again(version, submitter, graded):
    first = finished(submitter, version)
    second = finished(submitter, version, run_files() | run_files(["b"], says="more"))
    assert graded == ["a", "b", "c", "b"]
    assert evidence_of(second)["a"] == evidence_of(first)["a"]
    assert evidence_of(second)["b"] != evidence_of(first)["b"]
    assert second.assessment.scores.first().full_pass == 100
    assert first.assessment.results.count() == 3


@pytest.mark.parametrize(("publish", "gradings"), [(True, 3), (False, 6)])
def test_another_persons_run_counts_only_if_public(
    version, maintainer, submitter, graded, publish, gradings
):
    finished(maintainer, version, publish=publish)
    finished(submitter, version)
    assert len(graded) == gradings


@pytest.mark.parametrize(
    ("variable", "value"), [("FULLPASS_REUSE_RESULTS", "0"), ("FULLPASS_PAGE_SECONDS", "77")]
)
def test_the_switch_or_another_grader_grades_afresh(
    version, submitter, graded, monkeypatch, variable, value
):
    finished(submitter, version)
    monkeypatch.setenv(variable, value)
    finished(submitter, version, model="Model B")
    assert len(graded) == 6


def test_a_regrade_grades_afresh(version, submitter, graded):
    task_grading.queue_grading(finished(submitter, version), is_draft=True)
    work()
    assert len(graded) == 6


def test_a_result_whose_evidence_is_gone_is_not_taken(version, submitter, graded):
    evidence.drop_files(finished(submitter, version).assessment)
    finished(submitter, version, model="Model B")
    assert len(graded) == 6


def test_what_a_model_judges_has_no_key(version, submitter):
    run = factories.submit(submitter, version)
    work("validation")
    solution = run.solutions.first()
    assert task_grading.key_of(solution.task, solution, GradingOptions())
    Criterion.objects.filter(task=solution.task, number=1).update(has_check=False)
    assert task_grading.key_of(solution.task, solution, GradingOptions()) == ""
