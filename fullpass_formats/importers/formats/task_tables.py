"""Tables with a row for each task, or for each criterion, in CSV, xlsx or JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.conditions import with_conditions
from fullpass_formats.importers.importer import (
    Candidate,
    ColumnsNeeded,
    Importer,
    Reading,
    is_other_benchmark,
    some_of,
)
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables.cells import Claims, Numbers, is_blank, refusal, verdict_in
from fullpass_formats.importers.tables.columns import CONDITION_COLUMNS, bare, holds_tasks
from fullpass_formats.importers.tables.finding import Row, Table, note_columns, read_tables
from fullpass_formats.importers.tables.json_rows import merged, read_json_tables
from fullpass_formats.importers.tables.outcomes import Outcomes
from fullpass_formats.importers.tables.tokens import TOKEN_COLUMNS, Tokens
from fullpass_formats.importers.tables.words import TOTALS
from fullpass_formats.problems import MOST_LISTED, InvalidInput, Problem, ProblemList

_EFFORT = ("cost_usd", "seconds", "turns", *TOKEN_COLUMNS)
_NAMING = ("task", "model", "harness", "harness_version", "effort", "mode", "run", "attempt")
_NOTHING_SPENT = Spending()

# An agent, and the labels of one of its runs and attempts.
_Part = tuple[StatedTags, str, str]


class TaskTables(Importer[Table]):
    name = "table"

    def recognise(self, file: Candidate, reading: Reading) -> list[Table]:
        return read_tables(file, reading, holds_tasks, wide=True)

    def read(self, found: Sequence[tuple[Source, Table]], reading: Reading) -> list[ReportedRun]:
        return _runs([table for _, table in found], reading)


class JsonRows(Importer[Table]):
    name = "json-rows"

    def recognise(self, file: Candidate, reading: Reading) -> list[Table]:
        return read_json_tables(file, reading)

    def read(self, found: Sequence[tuple[Source, Table]], reading: Reading) -> list[ReportedRun]:
        return _runs(merged([table for _, table in found]), reading)


def _runs(tables: Sequence[Table], reading: Reading) -> list[ReportedRun]:
    tables = _results_among(tables, reading)
    claims, problems = Claims(tables), ProblemList()
    conditions = _conditions(tables)
    parts: dict[_Part, list[TaskReport]] = defaultdict(list)
    used = {*_NAMING, *_EFFORT, *conditions, "criterion", "language"}
    for table in tables:
        outcomes = Outcomes(table, reading)
        used |= outcomes.columns
        rows = _rows(table, claims, conditions, problems)
        for part, report in _reports(table, rows, outcomes, reading, problems):
            reading.allowance.count_results()
            parts[part].append(report)
    if problems:
        _note_unknown_tasks(tables, reading, problems)
    problems.refuse_if_any()
    note_columns(tables, used, reading)
    agents = {claim: n for n, claim in enumerate(dict.fromkeys(claim for claim, _, _ in parts))}
    order = sorted(parts, key=lambda p: (agents[p[0]], len(p[1]), p[1], len(p[2]), p[2]))
    return runs_from([_run(part, parts[part]) for part in order], reading)


def _task_of(row: Row, reading: Reading) -> str:
    """A benchmark that has one name in several languages calls its tasks "language/name"."""
    name = row["task"]
    if row["language"] and (task := reading.ids.find(f"{row['language']}/{name}")):
        return task
    if not reading.cases or name in reading.cases:
        return name
    in_folders = (reading.ids.find(f"{folder}/{name}") for folder in row.where.split("/")[:-1])
    return next(filter(None, in_folders), None) or reading.task_named(name)


def _note_unknown_tasks(tables: Sequence[Table], reading: Reading, problems: ProblemList) -> None:
    """Bad cells end an import before its tasks are checked, and one refusal should have both."""
    places = {_task_of(row, reading): row.place for table in tables for row in table.rows}
    unknown = [t for t in places if t and not reading.knows(t) and t.casefold() not in TOTALS]
    if reading.cases and not is_other_benchmark(len(unknown), len(places)):
        for task in unknown:
            reading.ids.require(task, places[task], problems)


def _results_among(tables: Sequence[Table], reading: Reading) -> Sequence[Table]:
    """Summaries and lists of jobs look like results. Two rules tell them apart, or else we ask."""
    kept = [table for table in tables if not table.layout.is_guess]
    if not kept:
        of_tasks = [t for t in tables if any(reading.knows(_task_of(r, reading)) for r in t.rows)]
        kept = of_tasks or list(tables)
        headers = list(dict.fromkeys(table.layout.header_of("task") for table in kept))
        if not of_tasks and len(set(map(bare, headers))) > 1:
            message = (
                f"Several tables may hold the results, with tasks under {some_of(headers)}. "
                "Choose one (--column task=HEADER)."
            )
            raise ColumnsNeeded([Problem("ambiguous_column", message, kept[0].name)], headers)
    for table in tables:
        if not any(table is other for other in kept):
            message = "A table was skipped, since another has the usual headers or names the tasks."
            reading.warnings.add("file_not_read", message, table.name)
        elif table.is_wide:
            models = some_of(list(dict.fromkeys(row["model"] for row in table.rows)))
            message = f"Each column was read as the results of one model: {models}."
            reading.warnings.add("wide_table", message, table.name)
    return kept


def _conditions(tables: Sequence[Table]) -> list[str]:
    """The columns of settings. A limit that is each task's own, in every run, is none."""
    found = []
    for column in CONDITION_COLUMNS:
        holding = [table for table in tables if column in table.columns]
        pairs = {(row["task"], row[column]) for table in holding for row in table.rows}
        tasks, values = {task for task, _ in pairs}, {value for _, value in pairs}
        if len(values) == 1 or len(pairs) > len(tasks):
            found.append(column)
    return found


def _rows(
    table: Table, claims: Claims, conditions: Sequence[str], problems: ProblemList
) -> Iterator[tuple[_Part, Row]]:
    naming = [column for column in (*_NAMING[1:], *conditions) if column in table.columns]
    known: dict[tuple[str, ...], _Part] = {}
    for row in table.rows:
        if len(problems) > MOST_LISTED:
            return
        try:
            if (names := tuple(map(row.__getitem__, naming))) not in known:
                given = {c: _number(row[c]) for c in conditions if not is_blank(row, c)}
                claim = with_conditions(claims.of(row), given)
                known[names] = claim, folded(row["run"]), folded(row["attempt"])
            if not row["task"]:
                raise refusal(row, "task", "but should be a task's id. Remove a line of totals.")
        except InvalidInput as refused:
            problems.extend(refused.problems)
        else:
            yield known[names], row


def _number(text: str) -> str:
    return re.sub(r"^(\d+),(\d{1,2})$", r"\1.\2", text)


def _reports(
    table: Table,
    rows: Iterator[tuple[_Part, Row]],
    outcomes: Outcomes,
    reading: Reading,
    problems: ProblemList,
) -> Iterator[tuple[_Part, TaskReport]]:
    figures = [column for column in _EFFORT if column in table.columns]
    numbers = Numbers(table, figures)
    tokens, by_task = Tokens(table, numbers, reading), defaultdict(list)

    def spent(rows: Sequence[Row]) -> Spending:
        return _spent(rows, figures, numbers, tokens) if figures else _NOTHING_SPENT

    for part, row in rows:
        task = _task_of(row, reading)
        if task.casefold() in TOTALS and not reading.knows(task):
            message = f'"{task}" is no task of the benchmark. Remove a line of totals.'
            problems.add("unknown_task", message, row.place)
            continue
        if "criterion" in table.columns:
            by_task[part, task].append(row)
            continue
        try:
            yield part, outcomes.report(task, row).having_spent(spent([row]))
        except InvalidInput as refused:
            problems.extend(refused.problems)
    for (part, task), its_rows in by_task.items():
        with problems.collecting():
            verdicts = _verdicts(table, its_rows, reading.criteria_of(task))
            report = TaskReport.of(task, its_rows[0].place, verdicts)
            yield part, report.having_spent(spent(its_rows))


def _run(part: _Part, reports: list[TaskReport]) -> ReportedRun:
    claim, run, attempt = part
    labels = (run and f"run {run}", attempt and f"attempt {attempt}")
    origin = ", ".join(filter(None, labels))
    return ReportedRun(claim, reports, ", ".join(filter(None, (str(claim), origin))), origin=origin)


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


def _spent(
    rows: Sequence[Row], columns: Sequence[str], numbers: Numbers, tokens: Tokens
) -> Spending:
    given: dict[str, float] = {}
    for row in rows:
        for column in columns:
            value = numbers.read(row, column, whole=column not in ("cost_usd", "seconds"))
            if value is not None and given.setdefault(column, value) != value:
                raise refusal(row, column, "unlike the task's other lines. Give the task's total.")
    counts = {column: given.pop(column) for column in TOKEN_COLUMNS if column in given}
    return Spending(**given, **tokens.parts(rows[0], counts))
