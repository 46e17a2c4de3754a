"""`fullpass grade --out` grades only what changed. The browser is left out."""

import pytest
from django.core.management import call_command

from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from grading.local import batch
from tests.factories import benchmark_folder, run_files, write_files


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Grades the run, and returns the tasks that reached the pipeline."""
    graded = []

    def grade_task(task, app, evidence, *arguments, **options):
        graded.append(task.id)
        (evidence / "dom.txt").write_text("seen")
        return TaskGrade(
            task_id=task.id,
            outcome="graded",
            criteria=[CriterionGrade(first=Finding(verdict="PASS", source="check"))] * 2,
            observations=[Observation(id="dom", kind="dom", file="dom.txt", caption="DOM")],
        )

    def grade():
        graded.clear()
        call_command("grade", tmp_path / "benchmark", tmp_path / "run", "--out", tmp_path / "out")
        assert len((tmp_path / "out/journal.jsonl").read_text().splitlines()) == 3
        return sorted(graded)

    monkeypatch.setattr(batch, "grade_task", grade_task)
    benchmark_folder(tmp_path / "benchmark")
    write_files(tmp_path / "run", run_files())
    assert grade() == ["a", "b", "c"]
    return grade


def test_a_changed_app_or_check_or_lost_evidence_is_graded_again(grade, tmp_path):
    assert grade() == []
    write_files(tmp_path / "run", run_files(["b"], says="more"))
    assert grade() == ["b"]
    with (tmp_path / "benchmark/cases/c/checks.py").open("a") as checks:
        checks.write("# Stricter.\n")
    assert grade() == ["c"]
    (tmp_path / "out/evidence/a/dom.txt").unlink()
    assert grade() == ["a"]


def test_reuse_can_be_switched_off(grade, monkeypatch):
    monkeypatch.setenv("FULLPASS_REUSE_RESULTS", "false")
    assert grade() == ["a", "b", "c"]
