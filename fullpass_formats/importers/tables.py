"""Find the table in a CSV file or a sheet, below any title, and name its columns."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.workbooks import is_workbook, read_sheets
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput

PUBLISHED_EFFORT = (
    "median_turns",
    "output_tokens_per_turn",
    "tokens_per_task",
    "execution_share",
    "inspection_share",
    "modification_share",
)
# Each column's name in the manual, and the others that it goes by.
COLUMNS: dict[str, tuple[str, ...]] = {
    "model": ("model_name",),
    "harness": ("agent", "scaffold", "harness_name"),
    "harness_version": ("agent_version",),
    "effort": ("reasoning_effort",),
    "mode": (),
    "run": ("repeat", "attempt"),
    "task": ("task_id", "instance_id", "task_name", "uuid"),
    "resolved": ("passed", "solved", "success"),
    "criterion": ("criterion_number", "req", "requirement", "test"),
    "verdict": (),
    "cost_usd": ("cost",),
    "input_tokens": (),
    "output_tokens": (),
    "turns": (),
    "seconds": ("duration_seconds", "duration_s"),
    "track": (),
    "tasks": (),
    "full_pass": ("completion",),
    "strict": (),
    "graded": (),
    **dict.fromkeys(PUBLISHED_EFFORT, ()),
}
_DELIMITERS = ",;\t|"
_ROWS_BEFORE_HEADER = 50


def _bare(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


_BY_SPELLING = {_bare(name): key for key, others in COLUMNS.items() for name in (key, *others)}


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    name: str
    columns: frozenset[str]
    rows: list[Row]
    # Empty for a sheet.
    delimiter: str


def read_tables(source: Source) -> list[Table]:
    """Empty if no row of the file is a header that we know."""
    if is_workbook(source.path, source.limits):
        sheets = read_sheets(source.path, source.name, source.limits)
        tables = (_table(f"{source.name}, {title}", "", lines) for title, lines in sheets.items())
        return [table for table in tables if table]
    text = source.text()
    for delimiter in _DELIMITERS:
        if table := _table(source.name, delimiter, _lines(text, delimiter, source.name)):
            return [table]
    return []


def _lines(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        message = f"Line {start} starts a cell that is too long. Close its quotation marks."
        raise InvalidInput.because("invalid_csv", message, name) from None


def _is_header(columns: set[str | None]) -> bool:
    if "task" in columns:
        return bool(columns & {"resolved", "verdict", "full_pass"})
    return "full_pass" in columns and bool(columns & {"model", "track", "strict"})


def _table(name: str, delimiter: str, lines: Iterable[tuple[int, list[str]]]) -> Table | None:
    filled = ((number, cells) for number, cells in lines if any(map(str.strip, cells)))
    for number, header in islice(filled, _ROWS_BEFORE_HEADER):
        columns = _columns(header)
        if _is_header(set(columns)):
            for column in COLUMNS:
                if columns.count(column) > 1:
                    message = f'Line {number} has two columns for "{column}". Remove one.'
                    raise InvalidInput.because("duplicate_column", message, name)
            rows = _rows(name, header, columns, filled)
            return Table(name, frozenset(filter(None, columns)), rows, delimiter)
    return None


def _columns(header: list[str]) -> list[str | None]:
    """Beside a column under its own name, one under another of its names is some other column."""
    spellings = [_bare(cell) for cell in header]
    exact = {key for key in COLUMNS if _bare(key) in spellings}
    columns = [_BY_SPELLING.get(spelling) for spelling in spellings]
    return [
        None if key in exact and _bare(key or "") != spelling else key
        for key, spelling in zip(columns, spellings, strict=True)
    ]


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _rows(
    name: str, header: list[str], columns: list[str | None], lines: Iterator[tuple[int, list[str]]]
) -> list[Row]:
    width = max(position for position, cell in enumerate(header, 1) if cell.strip())
    needed = max(
        position
        for position, column in enumerate(columns, 1)
        if column in ("task", "resolved", "verdict", "full_pass")
    )
    rows, problems = [], ProblemList()
    for number, cells in lines:
        if cells[0].lstrip().startswith("#") and not any(map(str.strip, cells[1:])):
            continue
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            message = (
                f"Line {number} does not have the header's {width} cells. Remove it if it is a "
                "note, and put quotation marks around a value that holds the separator."
            )
            problems.add("invalid_row", message, name)
        elif cells[:width] != header[:width]:  # Files that were joined repeat their header.
            named = zip(columns, cells, strict=False)
            row = {column: _tidy(cell) for column, cell in named if column}
            rows.append(Row(f"{name}, line {number}", row))
    problems.refuse_if_any()
    return rows
