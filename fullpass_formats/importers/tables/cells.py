"""Read a table's names, yes-or-no answers and numbers, and guess at none of them."""

import re
from collections.abc import Iterable

from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.shapes import StatedTags
from fullpass_formats.importers.tables.finding import Row, Table
from fullpass_formats.importers.tables.words import ANSWERS, NO_VALUE
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import MAX_FIGURE
from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES, RunSettings

_VERDICTS = {word: Verdict.PASS if yes else Verdict.FAIL for word, yes in ANSWERS.items()}
_VERDICTS["partial"] = Verdict.PARTIAL
_DIGITS, _DECIMAL = re.compile("[0-9]{1,12}"), re.compile(r"[0-9]{1,11}\.[0-9]+")
_DECORATION = re.compile(r"^\$|[%$]$|(?<=\d)['\u2019 ](?=\d{3})")
# One mark before exactly three digits is a decimal mark in one country and not in the next.
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_WITH_MARK = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}(,\d{3})+|(?=\.\d))(\.\d+)?([eE][-+]?\d+)?"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?"),
}


def refusal(row: Row, column: str, defect: str, header: str = "") -> InvalidInput:
    message = f'"{header or column}" is "{row[column][:30]}", {defect}'
    return InvalidInput.because("invalid_field", message, row.place)


def is_blank(row: Row, column: str) -> bool:
    return row[column].casefold() in NO_VALUE


def verdict_in(row: Row, column: str) -> Verdict:
    if (verdict := _VERDICTS.get(row[column].casefold())) is None:
        raise refusal(row, column, "but should be PASS, PARTIAL or FAIL.")
    return verdict


class Claims:
    """Each row's model, harness and settings, in the spelling in which they first appear."""

    def __init__(self, tables: Iterable[Table]) -> None:
        rows = [row for table in tables for row in table.rows]
        self._needed = [name for name in ("model", "harness") if any(row[name] for row in rows)]
        self._known: dict[tuple[str, ...], StatedTags] = {}

    def of(self, row: Row) -> StatedTags:
        for column in self._needed:
            if not row[column]:
                message = f'"{column}" is empty only on some lines. Fill it in, or remove the line.'
                raise InvalidInput.because("invalid_field", message, row.place)
        model, harness = row["model"], row["harness"]
        # A spreadsheet takes version 1.2 for a number, and may save it as 1,2.
        version = re.sub(r"^(\d+),(\d+)$", r"\1.\2", row["harness_version"])
        names = (model, harness, version, row["effort"], row["mode"])
        key = tuple(re.sub(r"[\s_]", "-", name.casefold()) for name in names)
        if key not in self._known:
            self._known[key] = StatedTags(
                (model,) if model else (), harness, version, _settings(row)
            )
        return self._known[key]


def _settings(row: Row) -> RunSettings:
    # Not `is_blank`, as "none" is an effort that some models offer.
    settings = RunSettings.typed(row["effort"], "" if is_blank(row, "mode") else row["mode"])
    if len(settings.effort) > EFFORT_LENGTH or not settings.effort.isprintable():
        raise refusal(row, "effort", 'but should be a short word, such as "high".')
    if settings.mode not in ("", *MODES):
        raise refusal(row, "mode", 'but should be "agentic", "single pass" or empty.')
    return settings


class Numbers:
    """Reads numbers with the decimal mark that the table's unambiguous numbers use."""

    def __init__(self, table: Table, columns: Iterable[str]) -> None:
        cells = {row[column] for column in columns for row in table.rows}
        texts = {_plain(cell) for cell in cells if not cell.isdigit()}
        marks = {found[0] for text in texts if len(found := _possible_marks(text)) == 1}
        self._mark = marks.pop() if len(marks) == 1 else None
        self._points_are_decimal = not marks and table.delimiter != ";"
        self._is_plain = self._mark == "." or self._points_are_decimal

    def read(self, row: Row, column: str, whole: bool = False) -> float | None:
        # Most cells are short runs of digits, which need none of the slow checks below.
        if _DIGITS.fullmatch(text := row[column]):
            return int(text)
        if self._is_plain and not whole and _DECIMAL.fullmatch(text):
            return float(text)
        if is_blank(row, column):
            return None
        text = _plain(text)
        if not (marks := _possible_marks(text)):
            raise refusal(row, column, "but should be a number, zero or more.")
        mark = marks[0]
        if either := _EITHER.fullmatch(text):
            if self._mark:
                mark = self._mark
            elif self._points_are_decimal if either[1] == "." else whole:
                mark = "."
            else:
                remedy = "Leave out the thousands separator, or add a zero to the decimals."
                raise refusal(row, column, f"which can be read in two ways. {remedy}")
        number = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        if number > MAX_FIGURE:
            raise refusal(row, column, "which is too large.")
        if whole and not number.is_integer():
            raise refusal(row, column, "but should be a whole number.")
        return int(number) if whole else number


def _plain(text: str) -> str:
    return _DECORATION.sub("", text).strip()


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if text and pattern.fullmatch(text)]
