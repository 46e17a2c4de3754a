"""Read each row's result: a yes or no, a reward, or counts of tests."""

import re
from collections.abc import Iterator, Sequence

from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.importer import ColumnsNeeded, Reading
from fullpass_formats.importers.rewards import Rewards, counted, with_tests
from fullpass_formats.importers.shapes import TaskReport
from fullpass_formats.importers.tables import words
from fullpass_formats.importers.tables.cells import Numbers, is_blank, refusal
from fullpass_formats.importers.tables.columns import OUTCOME_COLUMNS, REWARD_HEADERS, bare
from fullpass_formats.importers.tables.finding import Row, Table
from fullpass_formats.problems import InvalidInput, Problem

_COUNT = re.compile(r"(\d{1,6})(?:[.,]0)?")
_SHARE = re.compile(r"(\d{1,6}) ?(?:/|of) ?(\d{1,6})")
_NOT_PASSED = ("failed", "errors", "skipped")
_SIGNS_OF_OUTAGE = ("status", "error", "errored")
# By itself, "success" may say only that the agent ran to its end, so it needs a chosen column.
_REWARD_WORDS = words.ANSWERS | {"success": True, "ok": True, "failure": False}


class Outcomes:
    """How one table gives its results.

    A column of passes beside a total, or beside failures, counts tests. One that is called a
    reward, or that a person chose, is a reward. Any other is a yes or no.
    """

    def __init__(self, table: Table, reading: Reading) -> None:
        self._table, self._reading = table, reading
        self._column = next(column for column in OUTCOME_COLUMNS if column in table.columns)
        self._header = table.layout.header_of(self._column)
        is_chosen = self._column in reading.choices.columns
        self._counts = self._count_columns(is_chosen)
        self._numbers = Numbers(table, [self._column])
        self._rewards = None
        if self._column not in self._counts and (is_chosen or bare(self._header) in REWARD_HEADERS):
            self._rewards = Rewards(self._numeric_cells(), reading)
        self._signs = [column for column in _SIGNS_OF_OUTAGE if column in table.columns]
        self._has_warned = False
        # The columns that this class reads.
        self.columns = {*OUTCOME_COLUMNS, *self._counts, *self._signs}

    def report(self, task: str, row: Row) -> TaskReport:
        word = row[self._column].casefold()
        if word in words.PENDING or (self._signs and row["status"].casefold() in words.PENDING):
            message = f'Task "{task}" has not ended. Import the results when all tasks have.'
            raise InvalidInput.because("unfinished_run", message, row.place)
        report = self._result(task, row, word)
        if report is None or (self._signs and not report.full_pass and _shows_outage(row)):
            return TaskReport.errored(task, row.place, "The imported table says that it errored.")
        return report

    def _result(self, task: str, row: Row, word: str) -> TaskReport | None:
        if word in words.NO_VALUE:
            message = "The imported table gives no result for this task."
            return TaskReport(task, row.place, outcome=Outcome.MISSING, message=message)
        if (self._column in self._counts and not words.is_outage(word)) or _SHARE.fullmatch(word):
            passed, total = self._passed_and_total(row)
            tests = self._tests(task, passed, total)
            return with_tests(task, row.place, passed == total, tests) if total else None
        answer = words.ANSWERS.get(word, False if word in words.TIMED_OUT else None)
        if answer is None and words.is_outage(word):
            return None
        tests = self._tests(task, *self._passed_and_total(row)) if self._counts else None
        if self._rewards:
            return self._rewards.report(task, row.place, self._reward(row), tests)
        if answer is None:
            raise refusal(
                row,
                self._column,
                "but should be true, false, or empty for no result. If it counts tests, add a "
                '"total" column. If it is a reward, say so (--column resolved=HEADER).',
                self._header,
            )
        return with_tests(task, row.place, answer, tests)

    def _reward(self, row: Row) -> float:
        word = row[self._column].casefold()
        if word[:1].isalpha() or word[:1] > "z":
            answer = _REWARD_WORDS.get(word, False if word in words.TIMED_OUT else None)
            if answer is not None:
                return (self._reading.choices.full_reward or 1) * answer
        if re.fullmatch(r"-\d[\d.,]*", word):
            return 0
        return self._numbers.read(row, self._column) or 0

    def _numeric_cells(self) -> Iterator[float]:
        rows = {row[self._column]: row for row in self._table.rows}
        for text, row in rows.items():
            if re.fullmatch(r"[\d.,]+([eE][-+]?\d+)?%?", text):
                yield self._reward(row)

    def _count_columns(self, is_chosen: bool) -> list[str]:
        """The column of passes, then its total or else the columns that add up to one with it."""
        table, layout = self._table, self._table.layout
        passed = "passed" if "passed" in table.columns else self._column
        held = [column for column in ("total", *_NOT_PASSED) if _holds_counts(table, column)]
        if not ({"total", "failed"} & set(held) and _holds_counts(table, passed)):
            return []
        counts = [passed, *(["total"] if "total" in held else held)]
        filled = (row for row in table.rows if not is_blank(row, passed))
        # A one and a zero under "passed" and "failed" are a yes and a no.
        is_single = all(_total(row, counts) == 1 for row in filled)
        header = bare(layout.header_of(passed))
        if "pass" in header and header != "fullpass" and not (is_chosen and header == "pass"):
            return [] if is_single and "total" not in counts else counts
        if header in ("solved", "success", "correct") and not (is_chosen or is_single):
            message = (
                f'"{self._header}" stands beside "{layout.header_of(counts[1])}", so it may '
                'be a count. If it counts tests, call it "passed". If it counts attempts, give a '
                f"row for each. If it is a yes or no, say so (--column resolved={self._header})."
            )
            raise ColumnsNeeded([Problem("ambiguous_column", message, table.name)], layout.headers)
        return []

    def _passed_and_total(self, row: Row) -> tuple[int, int]:
        header_of = self._table.layout.header_of
        if share := _SHARE.fullmatch(row[self._column].casefold()):
            column, (passed, total) = self._column, map(int, share.groups())
        else:
            for column in self._counts:
                if not (is_blank(row, column) or _COUNT.fullmatch(row[column])):
                    defect = "but should be a number of tests."
                    raise refusal(row, column, defect, header_of(column))
            column = self._counts[0]
            passed, total = _count(row, column), _total(row, self._counts)
        if passed > total:
            raise refusal(row, column, f"but there are {total} tests in all.", header_of(column))
        return passed, total

    def _tests(self, task: str, passed: int, total: int) -> Sequence[Verdict] | None:
        if not self._reading.criteria_of(task):
            self._reading.allowance.count_verdicts(total)
            return counted(passed, total - passed)
        if not self._has_warned:
            self._has_warned = True
            message = (
                "Coverage is not reported, as counts of tests do not say which of this benchmark's "
                'own criteria were met. For coverage, give a row for each "criterion".'
            )
            self._reading.warnings.add("counts_not_criteria", message, self._table.name)
        return None


def _holds_counts(table: Table, column: str) -> bool:
    """Most cells decide, so that a mistyped one is refused and does not make all a yes or no."""
    if column not in table.columns:
        return False
    filled = [row[column] for row in table.rows if not is_blank(row, column)]
    return 2 * sum(bool(_COUNT.fullmatch(cell)) for cell in filled) >= len(filled) > 0


def _count(row: Row, column: str) -> int:
    count = _COUNT.fullmatch(row[column])
    return int(count[1]) if count else 0


def _total(row: Row, counts: Sequence[str]) -> int:
    return _count(row, "total") if "total" in counts else sum(_count(row, c) for c in counts)


def _shows_outage(row: Row) -> bool:
    return (
        words.is_outage(row["status"].casefold())
        or words.describes_outage(row["error"].casefold())
        or words.ANSWERS.get(row["errored"].casefold(), False)
    )
