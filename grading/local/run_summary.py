"""A graded run as plain text, for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from fullpass_formats.benchmarks.harbor_tasks import FULL_REWARD
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.control_characters import one_line
from fullpass_formats.grades.causes import Cause, by_cause
from fullpass_formats.grades.results import BUILD_LOG, TEST_OUTPUT, CriterionGrade, TaskGrade, Usage
from fullpass_formats.grades.scoring import Tally, report
from fullpass_formats.grades.suite_reports import Status
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.turns import Curve

_LONGEST_LINE = 200
_REASON_LINES = 8
_LOG_LINES = 12
_MOST_NAMED = 20
# How the verifiers end the reason for a test that is not in the report.
_DID_NOT_RUN = " did not run."


def explain_failures(task: Task, grade: TaskGrade, evidence: Path) -> Iterator[str]:
    """Nothing for a full pass. `evidence` is the folder that the task was graded into."""
    files = {seen.id: evidence / seen.file for seen in grade.observations}
    log = files.get(TEST_OUTPUT) or files.get(BUILD_LOG)
    if grade.cause and grade.outcome != Outcome.GRADED:
        yield f"{grade.cause.label}, so it counts as zero. {short_line(grade.message)}"
        yield from last_lines(log) if log else ()
        return
    sources = {each.first.source for each in grade.criteria}
    if TEST_OUTPUT in files and (grade.cause == Cause.TESTS_NOT_STARTED or sources == {"rule"}):
        # Every criterion fails for one reason, which is in the output.
        reason = grade.criteria[0].first.reason if sources == {"rule"} else ""
        yield short_line(f"{Cause.TESTS_NOT_STARTED.label}, so every criterion fails. {reason}")
        yield from last_lines(files[TEST_OUTPUT])
        return
    texts, is_unexplained = grade.texts(task.criteria), False
    for first, *others in _alike(grade):
        criterion = grade.criteria[first]
        yield f"Criterion {first + 1} is {criterion.verdict}: {short_line(texts[first])}"
        summary, *rest = _lines(_reason(criterion)) or [""]
        details = [line for line in rest if not line.endswith(_DID_NOT_RUN)]
        yield from _indented([line for line in (summary, *details) if line][:_REASON_LINES])
        if others:
            yield f"    The same for criterion {_some([str(at + 1) for at in others])}."
        is_unexplained |= texts[first] == FULL_REWARD or _DID_NOT_RUN in _reason(criterion)
    if is_unexplained and TEST_OUTPUT in files:
        yield "The output ends:"
        yield from last_lines(files[TEST_OUTPUT])


def _alike(grade: TaskGrade) -> list[list[int]]:
    """The places of the criteria that were not met, with those of one reason together."""
    groups: dict[tuple[Verdict, str], list[int]] = defaultdict(list)
    for at, criterion in enumerate(grade.criteria):
        if criterion.verdict != Verdict.PASS:
            groups[criterion.verdict, without_name(_reason(criterion)) or str(at)].append(at)
    return list(groups.values())


def without_name(reason: str) -> str:
    """Why a test failed, less the first line where that only names it."""
    first, _, rest = reason.partition("\n")
    if first.endswith(_DID_NOT_RUN):
        return "It did not run."
    return rest if rest and first.endswith(f": {Status.FAILED}.") else reason


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return one_line(", ".join(names[:_MOST_NAMED])) + more


def reason_lines(reason: str) -> Iterator[str]:
    return _indented(_lines(reason)[:_REASON_LINES])


def last_lines(log: Path) -> Iterator[str]:
    return _indented(_lines(log.read_text(encoding="utf-8"))[-_LOG_LINES:])


def short_line(text: str) -> str:
    """Reasons quote the submitted page, which must not send escape codes to the terminal."""
    line = one_line(text)
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def _reason(criterion: CriterionGrade) -> str:
    if criterion.refutation and criterion.verdict != criterion.first.verdict:
        return f"In the second pass: {criterion.refutation.reason}"
    return criterion.first.reason


def _lines(text: str) -> list[str]:
    return [line for line in map(short_line, text.splitlines()) if line]


def _indented(lines: Sequence[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def summarise(
    tasks: Sequence[Task], grades: Sequence[TaskGrade], manifest: Manifest, out: Path
) -> str:
    """`out` is the folder that `grade_run` wrote into."""
    sections = [
        _failures(tasks, grades, out / "evidence"),
        _tasks(grades),
        _causes(grades),
        _dropped(grades),
        _flagged(grades),
        _overturned(grades),
        _judges(grades),
        _totals(grades, manifest),
    ]
    return "\n\n".join(text for section in sections if (text := "\n".join(section)))


def _failures(tasks: Sequence[Task], grades: Sequence[TaskGrade], evidence: Path) -> Iterator[str]:
    for task, grade in zip(tasks, grades, strict=True):
        # There is no more to say of these than the list of causes does.
        if grade.cause in (Cause.MISSING, Cause.NO_CHANGES):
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


def _causes(grades: Sequence[TaskGrade]) -> Iterator[str]:
    if groups := by_cause((grade.task_id, grade.cause) for grade in grades):
        yield "Unfinished tasks, by cause"
    for cause, tasks in groups:
        yield f"  {cause.label} ({len(tasks):,}): {_some(tasks)}"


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


def summarise_turns(curve: Curve) -> str:
    lines = [f"{'After turn':<17}  Full-task completion  Criterion coverage  Graded"]
    lines += (
        f"{number:<17}  {turn.full_pass:>19.1f}%  {turn.strict:>17.1f}%  {turn.graded:>5.1f}%"
        for number, turn in enumerate(curve.turns, 1)
    )
    return "\n".join([*lines, f"It {curve.gain}.", curve.details])
