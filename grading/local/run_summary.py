"""A graded run as plain text, for a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import Tally, report
from fullpass_formats.grades.usage import Usage
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.runs.run_folder import Manifest
from grading.local.failures import explain_failures, short_line


def summarise(
    tasks: Sequence[Task], grades: Sequence[TaskGrade], manifest: Manifest, out: Path
) -> str:
    """`out` is the folder that `grade_run` wrote into."""
    sections = [
        _failures(tasks, grades, out / "evidence"),
        _tasks(grades),
        _zeros(grades),
        _dropped(grades),
        _flagged(grades),
        _overturned(grades),
        _judges(grades),
        _totals(grades, manifest),
    ]
    return "\n\n".join(text for section in sections if (text := "\n".join(section)))


def _failures(tasks: Sequence[Task], grades: Sequence[TaskGrade], evidence: Path) -> Iterator[str]:
    for task, grade in zip(tasks, grades, strict=True):
        # These were never run, and are listed below with the other zeros.
        if grade.outcome in (Outcome.MISSING, Outcome.OVER_CAP):
            continue
        if lines := list(explain_failures(task, grade, evidence / task.id)):
            yield task.id
            yield from (f"  {line}" for line in lines)


def _tasks(grades: Sequence[TaskGrade]) -> Iterator[str]:
    width = max(len("Task"), *(len(grade.task_id) for grade in grades))
    yield f"{'Task':<{width}}  Complete  Coverage  Pass  Partial  Fail"
    for grade in grades:
        tally = Tally.of(grade.verdicts)
        yield (
            f"{grade.task_id:<{width}}  {'yes' if tally.full_pass else 'no':<8}  "
            f"{tally.strict:>8.1%}  {tally.n_pass:>4}  {tally.n_partial:>7}  {tally.n_fail:>4}"
        )


def _zeros(grades: Sequence[TaskGrade]) -> Iterator[str]:
    if zeros := [grade for grade in grades if grade.outcome != Outcome.GRADED]:
        yield "Counted as zero"
        for grade in zeros:
            yield f"  {grade.task_id} ({grade.outcome}): {short_line(grade.message)}"


def _dropped(grades: Sequence[TaskGrade]) -> Iterator[str]:
    if some := [grade for grade in grades if grade.dropped]:
        yield "Changes that were dropped, and not graded"
        yield from (f"  {g.task_id}: {short_line(', '.join(g.dropped))}" for g in some)


def _flagged(grades: Sequence[TaskGrade]) -> Iterator[str]:
    if flags := [(grade.task_id, flag) for grade in grades for flag in grade.flags]:
        yield "Flagged for a reviewer"
    for task_id, flag in flags:
        yield f"  {task_id}: {short_line(f'{flag.path}, line {flag.line}. {flag.reason}')}"
        yield f"    {short_line(flag.text)}"


def _overturned(grades: Sequence[TaskGrade]) -> Iterator[str]:
    lines = [
        f"  {grade.task_id}, criterion {number}: {criterion.first.verdict} to {criterion.verdict}. "
        f"{short_line(criterion.refutation.reason)}".rstrip()
        for grade in grades
        for number, criterion in enumerate(grade.criteria, 1)
        if criterion.refutation and criterion.verdict != criterion.first.verdict
    ]
    yield "Overturned by refutation" if lines else "Refutation overturned nothing."
    yield from lines


def _judges(grades: Sequence[TaskGrade]) -> Iterator[str]:
    for grader in sorted({grade.grader for grade in grades if grade.grader}):
        yield f"Grader:  {grader}"
    if usages := [usage for grade in grades for usage in grade.tokens_by_stage.values()]:
        counts = (
            f"{'unknown' if count is None else f'{count:,}'} {kind.replace('_', ' ')}"
            for kind, count in vars(sum(usages, Usage())).items()
        )
        yield f"Tokens:  {', '.join(counts)}"
    if unreadable := sum(grade.unreadable_replies for grade in grades):
        yield f"Asked again for {unreadable} of {sum(grade.replies for grade in grades)} answers."
    if unheard := [grade.task_id for grade in grades if grade.unheard]:
        yield f"Judged unheard, with no transcript of the attached sound: {', '.join(unheard)}"
    for grade in grades:
        if grade.addresses_judge:
            yield f"{grade.task_id} may address the judge. {short_line(grade.addresses_judge[0])}"


def _totals(grades: Sequence[TaskGrade], manifest: Manifest) -> Iterator[str]:
    if manifest.model:
        yield f"Model:   {short_line(manifest.model)}"
    harness = short_line(f"{manifest.harness} {manifest.harness_version}")
    yield f"Harness: {harness if manifest.harness else 'not named in run.json'}"
    yield f"{'':<17}  Full-task completion  Criterion coverage  Graded"
    passes = {
        "Before refutation": {
            g.task_id: Tally.of(g.first_verdicts, g.partial_reward) for g in grades
        },
        "Final": {grade.task_id: grade.tally for grade in grades},
    }
    for label, verdicts in passes.items():
        score = report(verdicts)["summary"]
        yield (
            f"{label:<17}  {score['full_pass']:>19.1f}%  {score['strict']:>17.1f}%  "
            f"{score['graded']:>5.1f}%"
        )
