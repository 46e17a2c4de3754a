"""Why a task's criteria did not pass, as lines for a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fullpass_formats.benchmarks.harbor_tasks import FULL_REWARD
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.control_characters import one_line
from fullpass_formats.grades.results import BUILD_LOG, TEST_OUTPUT, CriterionGrade, TaskGrade
from fullpass_formats.grades.verdicts import Outcome, Verdict

_LONGEST_LINE = 200
_REASON_LINES = 8
_LOG_LINES = 12


def explain_failures(task: Task, grade: TaskGrade, evidence: Path) -> Iterator[str]:
    """Nothing for a full pass. `evidence` is the folder that the task was graded into."""
    files = {seen.id: evidence / seen.file for seen in grade.observations}
    if grade.outcome != Outcome.GRADED:
        yield f"Counted as zero ({grade.outcome}). {short_line(grade.message)}"
        if log := files.get(TEST_OUTPUT) or files.get(BUILD_LOG):
            yield from last_lines(log)
        return
    if TEST_OUTPUT in files and {each.first.source for each in grade.criteria} == {"rule"}:
        # With no report every criterion has the same reason, and the cause is in the output.
        yield f"Every criterion fails. {short_line(grade.criteria[0].first.reason)}"
        yield from last_lines(files[TEST_OUTPUT])
        return
    for number, criterion in enumerate(grade.criteria, 1):
        if criterion.verdict != Verdict.PASS:
            text = criterion.text or task.criteria[number - 1]
            yield f"Criterion {number} is {criterion.verdict}: {short_line(text)}"
            yield from _indented(_lines(_reason(criterion))[:_REASON_LINES])
            if text == FULL_REWARD and TEST_OUTPUT in files:
                yield from last_lines(files[TEST_OUTPUT])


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
