"""Read each row's result: a yes or no, a reward, or counts of tests."""

import re
from collections.abc import Iterator

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.importer import ColumnsNeeded, Reading
from fullpass_formats.importers.rewards import Rewards, counted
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


class Outcomes:
    """How one table gives its results, which its headers and its whole column show."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self._table, self._reading = table, reading
        self._column = next(column for column in OUTCOME_COLUMNS if column in table.columns)
        self._header = table.layout.header_of(self._column)
        is_chosen = self._column in reading.choices.columns
        self._counts = self._count_columns(is_chosen)
        self._numbers = Numbers(table, [self._column])
        self._rewards = None
        if not self._counts and (is_chosen or bare(self._header) in REWARD_HEADERS):
            self._rewards = Rewards(self._numeric_cells(), reading)
        self._signs = [column for column in _SIGNS_OF_OUTAGE if column in table.columns]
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
        if (self._counts and not words.is_outage(word)) or _SHARE.fullmatch(word):
            return self._from_counts(task, row)
        answer = words.ANSWERS.get(word, False if word in words.TIMED_OUT else None)
        if answer is None and words.is_outage(word):
            return None
        if self._rewards:
            return self._rewards.report(task, row.place, self._reward(row))
        if answer is None:
            raise refusal(
                row,
                self._column,
                "but should be true, false, or empty for no result. If it counts tests, add a "
                '"total" column. If it is a reward, say so (--column resolved=HEADER).',
                self._header,
            )
        return TaskReport(task, row.place, answer)

    def _reward(self, row: Row) -> float:
        word = row[self._column].casefold()
        if word[:1].isalpha() or word[:1] > "z":
            answer = words.ANSWERS.get(word, _CHOSEN_WORDS.get(word))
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
        """The columns beside "passed" that show it to count tests, though it be 0 or 1."""
        table = self._table
        held = [c for c in (self._column, "total", *_NOT_PASSED) if c in table.columns]
        counts = [c for c in held if len(held) > 1 and _is_mostly_counts(table, c)]
        if self._column not in counts or not {"total", "failed"} & set(counts):
            return []
        beside = ["total"] if "total" in counts else counts[1:]
        rows = (row for row in table.rows if not is_blank(row, self._column))
        if all(_total(row, self._column, beside) == 1 for row in rows):
            return []
        header = bare(self._header)
        if "pass" in header and header != "fullpass" and not (is_chosen and header == "pass"):
            return counts[1:]
        if header in ("solved", "success", "correct") and not is_chosen:
            message = (
                f'"{self._header}" stands beside "{table.layout.header_of(beside[0])}", so it may '
                'be a count. If it counts tests, call it "passed". If it counts attempts, give a '
                f"row for each. If it is a yes or no, say so (--column resolved={self._header})."
            )
            problem = Problem("ambiguous_column", message, table.name)
            raise ColumnsNeeded([problem], table.layout.headers)
        return []

    def _from_counts(self, task: str, row: Row) -> TaskReport | None:
        if share := _SHARE.fullmatch(row[self._column].casefold()):
            passed, total = map(int, share.groups())
        else:
            beside = ["total"] if "total" in self._counts else self._counts
            for column in (self._column, *beside):
                if not (is_blank(row, column) or _COUNT.fullmatch(row[column])):
                    header = self._table.layout.header_of(column)
                    raise refusal(row, column, "but should be a number of tests.", header)
            passed, total = _count(row, self._column), _total(row, self._column, beside)
        if passed > total:
            raise refusal(row, self._column, f"but there are {total} tests in all.", self._header)
        if total == 0:
            return None
        # Counts do not say which of a benchmark's own criteria were met.
        if self._reading.criteria_of(task):
            return TaskReport(task, row.place, passed == total)
        self._reading.allowance.count_verdicts(total)
        return TaskReport(task, row.place, passed == total, counted(passed, total - passed))


# By itself, "success" may say only that the agent ran to its end.
_CHOSEN_WORDS = {"success": True, "ok": True, "failure": False} | dict.fromkeys(
    words.TIMED_OUT, False
)


def _is_mostly_counts(table: Table, column: str) -> bool:
    """One mistyped cell must not turn a column of counts into one of yes and no."""
    filled = [row[column] for row in table.rows if not is_blank(row, column)]
    return 2 * sum(bool(_COUNT.fullmatch(cell)) for cell in filled) >= len(filled) > 0


def _count(row: Row, column: str) -> int:
    count = _COUNT.fullmatch(row[column])
    return int(count[1]) if count else 0


def _total(row: Row, passed: str, beside: list[str]) -> int:
    return sum(
        _count(row, column) for column in (beside if "total" in beside else [passed, *beside])
    )


def _shows_outage(row: Row) -> bool:
    return (
        words.is_outage(row["status"].casefold())
        or words.describes_outage(row["error"].casefold())
        or words.ANSWERS.get(row["errored"].casefold(), False)
    )
