"""Tables with a row for each task, or for each criterion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.grades.verdict_files import Cases
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.cells import (
    Claims,
    Numbers,
    answer_in,
    is_blank,
    refusal,
    verdict_in,
)
from fullpass_formats.importers.shapes import Claim, ReportedRun, TaskReport, declared
from fullpass_formats.importers.tables import Row, Table
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort

# Each column's field of Effort, and whether it is a whole number.
_EFFORT = {
    "cost_usd": ("cost_usd", False),
    "seconds": ("seconds", False),
    "turns": ("turns", True),
    "input_tokens": ("fresh_input", True),
    "output_tokens": ("output", True),
}


def read_runs(tables: Sequence[Table], cases: Cases) -> list[ReportedRun]:
    claims, ids, problems = Claims(tables), TaskIds(cases), ProblemList()
    runs: dict[tuple[Claim, str], list[TaskReport]] = defaultdict(list)
    for table in tables:
        numbers = Numbers(table, table.columns.intersection(_EFFORT))
        by_task = defaultdict(list)
        for row in table.rows:
            with problems.collecting():
                run = claims.of(row), folded(row["run"])
                if not row["task"]:
                    raise refusal(
                        row, "task", "but should be a task's id. Remove a line of totals."
                    )
                if "criterion" not in table.columns:
                    runs[run].append(replace(_task(table, row), effort=_effort([row], numbers)))
                elif task := ids.require(row["task"], row.place, problems):
                    by_task[run, task].append(row)
        for (run, task), rows in by_task.items():
            with problems.collecting():
                report = TaskReport.of(task, rows[0].place, _verdicts(table, rows, cases[task]))
                runs[run].append(replace(report, effort=_effort(rows, numbers)))
    problems.refuse_if_any()
    return [
        ReportedRun(claim, tasks, _label(claim, repeat)) for (claim, repeat), tasks in runs.items()
    ]


def _label(claim: Claim, repeat: str) -> str:
    settings = (f"{name} {value}" for name, value in claim.settings.stated().items())
    names = (*claim.models, claim.harness, claim.harness_version)
    parts = (*names, *settings, repeat and f"run {repeat}")
    return ", ".join(filter(None, parts))


def _task(table: Table, row: Row) -> TaskReport:
    column = next(name for name in ("resolved", "full_pass", "verdict") if name in table.columns)
    if is_blank(row, column):
        message = "The imported table gives no result for this task."
        return TaskReport(row["task"], row.place, outcome=Outcome.MISSING, message=message)
    return TaskReport(row["task"], row.place, answer_in(row, column))


def _verdicts(table: Table, rows: Sequence[Row], criteria: Sequence[str]) -> list[Verdict]:
    """No message quotes a criterion, since it may be hidden."""
    column = next(name for name in ("verdict", "resolved", "full_pass") if name in table.columns)
    numbers = {_plain(text): str(number) for number, text in enumerate(criteria, 1)}
    numbers |= {str(number): str(number) for number in range(1, len(criteria) + 1)}
    verdicts: dict[str, Verdict] = {}
    for row in rows:
        key = numbers.get(_plain(row["criterion"])) if criteria else _plain(row["criterion"])
        if not key:
            wanted = f"its number, from 1 to {len(criteria)}" if criteria else "a number or a name"
            message = f"This is not one of the task's criteria. Give {wanted}."
            raise InvalidInput.because("unknown_criterion", message, row.place)
        if key in verdicts:
            message = 'An earlier line has this criterion. Keep one, or add a "run" column.'
            raise InvalidInput.because("duplicate_criterion", message, row.place)
        verdicts[key] = verdict_in(row, column)
    if absent := [str(n) for n in range(1, len(criteria) + 1) if str(n) not in verdicts]:
        message = f'Task "{rows[0]["task"]}" has no line for criterion {", ".join(absent)}. Add it.'
        raise InvalidInput.because("missing_criterion", message, rows[0].place)
    # By length first, so that 10 follows 9.
    return [verdicts[key] for key in sorted(verdicts, key=lambda key: (len(key), key))]


def _plain(criterion: str) -> str:
    return folded(" ".join(criterion.split()))


def _effort(rows: Sequence[Row], numbers: Numbers) -> Effort | None:
    effort: dict[str, float | None] = {}
    for row in rows:
        for column, (field, whole) in _EFFORT.items():
            value = numbers.read(row, column, whole) if row[column] else None
            if value is not None and effort.setdefault(field, value) != value:
                raise refusal(row, column, "unlike the task's other lines. Give the task's total.")
    return declared(effort)
