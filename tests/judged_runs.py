"""Runs as a model grader leaves them, and reviews of their verdicts."""

import tempfile
from pathlib import Path

from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from fullpass_formats.grades.verdicts import Outcome, decode
from leaderboard.models import Grader, Provenance, TaskResult
from leaderboard.results import assessments, evidence
from leaderboard.reviews import assignment, corrections
from tests.factories import SECRET, write_files

GIVEAWAY = "GIVEAWAY"


def assess(run, verdicts, first=None, sources="MM", opinions="--", draft=False, **grade_fields):
    """Assess a run by the grader "judge-1.0". `verdicts` has a string of letters per task."""
    grader, _ = Grader.objects.get_or_create(
        slug="judge-1.0", judge_model="example-judge", refuter_model="example-refuter", mode="tools"
    )
    assessment = run.assessments.create(provenance=Provenance.GRADED, grader=grader, is_draft=draft)
    name = f"refuter-{GIVEAWAY}"
    seen = Observation(id=name, kind="text", file="text", caption=f"{GIVEAWAY} {SECRET}")

    def finding(letter, source="M"):
        return Finding(
            verdict=decode(letter)[0],
            source={"M": "model", "C": "check", "R": "rule"}[source],
            reason=f"{GIVEAWAY} {SECRET}",
            observations=[name],
        )

    tasks = run.version.tasks.all()
    for task, before, after in zip(tasks, first or verdicts, verdicts, strict=True):
        criteria = [
            CriterionGrade(
                first=finding(was, source),
                refutation=finding(now) if now != was else None,
                second_opinion=finding(opinion) if opinion != "-" else None,
            )
            for was, now, source, opinion in zip(before, after, sources, opinions, strict=True)
        ]
        grade = TaskGrade(
            task_id=task.key,
            outcome=Outcome.GRADED,
            criteria=criteria,
            observations=[seen],
            **grade_fields,
        )
        with tempfile.TemporaryDirectory() as folder:
            files = write_files(Path(folder), {"text": "What the page said."})
            result = evidence.result_from(grade, files)
        result.assessment, result.task = assessment, task
        result.save()
    assessments.finish(assessment)
    if not draft:
        assessments.make_live(assessment)
    return assessment


def review(reviewer, assessment, task, number, answer="PASS", dispute=None):
    result = TaskResult.objects.get(assessment=assessment, task__key=task)
    dealt = reviewer.reviews.create(result=result, number=number, dispute=dispute)
    if answer:
        assignment.answer(dealt, answer)
    return dealt


def correct(reviewer, assessment, task, number, seen, verdict="PASS"):
    answered = review(reviewer, assessment, task, number)
    return corrections.correct(answered, verdict, f"It works. {SECRET}", seen=seen)
