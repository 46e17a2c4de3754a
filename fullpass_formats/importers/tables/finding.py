"""Find the table in a CSV file or a sheet, below any title, and keep the cells that we read."""

import csv
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice

from fullpass_formats.importers.importer import Candidate, ColumnsNeeded, Reading, some_of
from fullpass_formats.importers.sources import WORKBOOK_ENTRIES
from fullpass_formats.importers.tables.columns import OUTCOME_COLUMNS, Layout, bare, layout_of
from fullpass_formats.importers.tables.words import ANSWERS, NO_VALUE
from fullpass_formats.importers.tables.workbooks import read_sheets
from fullpass_formats.problems import MOST_LISTED, InvalidInput, ProblemList

_DELIMITERS = ",;\t|"
ROWS_BEFORE_HEADER = 50
_MOST_COLUMNS = 1000
_IGNORED_SHOWN = 20
_CELLS_REMEMBERED = 2**16

# Each line's number and its cells.
Lines = Iterator[tuple[int, list[str]]]


@dataclass(slots=True)
class Row:
    # Its file and what a row is called there, such as "results.csv, line".
    where: str
    number: int
    # The position of each of our columns among the cells. A table's rows share it.
    slots: dict[str, int]
    cells: tuple[str, ...]

    @property
    def place(self) -> str:
        return f"{self.where} {self.number}"

    def __getitem__(self, column: str) -> str:
        slot = self.slots.get(column)
        return "" if slot is None else self.cells[slot]


@dataclass(frozen=True)
class Table:
    name: str
    layout: Layout
    # Empty for a sheet, and for JSON.
    delimiter: str = ""
    # Whether it had a column for each model, and was turned into a row for each result.
    is_wide: bool = False
    rows: list[Row] = field(default_factory=list)

    @property
    def columns(self) -> Collection[str]:
        return self.layout.positions.keys()

    def add_rows(self, lines: Iterable[tuple[int, Sequence[str]]], where: str) -> None:
        slots = {column: slot for slot, column in enumerate(self.layout.positions)}
        positions = list(self.layout.positions.values())
        width = max(positions, default=0) + 1
        # Most cells of a long table repeat, so each is tidied once, and its rows share the text.
        tidy = lru_cache(maxsize=_CELLS_REMEMBERED)(_tidy)
        for number, cells in lines:
            padded = cells if len(cells) >= width else [*cells, *[""] * width]
            kept = tuple(map(tidy, map(padded.__getitem__, positions)))
            self.rows.append(Row(where, number, slots, kept))


def grids_in(file: Candidate) -> Iterator[tuple[str, dict[str, Lines]]]:
    """Each sheet's name, and its lines as each possible delimiter would split them."""
    source = file.source
    if file.zip_entries & WORKBOOK_ENTRIES:
        for title, lines in read_sheets(source.path, source.name, source.limits.files):
            yield f"{source.name}, {title}", {"": _filled(lines)}
    elif file.text and not file.values:
        splits = {mark: _filled(_lines(file.text, mark, source.name)) for mark in _DELIMITERS}
        yield source.name, splits


def read_tables(
    file: Candidate, reading: Reading, is_wanted: Callable[[Layout], bool], wide: bool = False
) -> list[Table]:
    """Empty if no row of the file is a header that is wanted."""
    tables: list[Table] = []
    for name, splits in grids_in(file):
        found = (_table(name, mark, splits[mark], reading, is_wanted, wide) for mark in splits)
        tables += islice(filter(None, found), 1)
    return tables


def note_columns(tables: Sequence[Table], used: Collection[str], reading: Reading) -> None:
    """Say which headers were read as what, and warn of those that were not read."""
    tables = [table for table in tables if not table.is_wide]
    headers = dict.fromkeys(header for table in tables for header in table.layout.headers if header)
    read = [(c, table.layout.header_of(c)) for table in tables for c in table.columns if c in used]
    reading.headers, reading.columns = tuple(headers)[:_MOST_COLUMNS], dict(read)
    kept = {header for _, header in read}
    if ignored := [header for header in headers if header not in kept]:
        message = f"Columns that were not read: {some_of(ignored, _IGNORED_SHOWN)}."
        reading.warnings.add("columns_not_read", message, tables[0].name)


def check_layout(layout: Layout, name: str, line: str, reading: Reading) -> None:
    problems, headers = ProblemList(), list(filter(None, layout.headers))
    for column in layout.doubled:
        message = f'{line} has two columns for "{column}". Remove one, or choose one'
        problems.add("duplicate_column", f"{message} (--column {column}=HEADER).", name)
    for column, header in reading.choices.columns.items():
        if bare(header) and column not in layout.positions:
            message = f'There is no column "{header}". The columns are {some_of(headers, 20)}.'
            problems.add("unknown_column", message, name)
    if problems:
        raise ColumnsNeeded(problems.listed(), headers)


def _filled(lines: Iterable[tuple[int, list[str]]]) -> Lines:
    return ((number, cells) for number, cells in lines if any(map(str.strip, cells)))


def _lines(text: str, delimiter: str, name: str) -> Lines:
    reader = csv.reader(
        _short_lines(text, delimiter, name), delimiter=delimiter, skipinitialspace=True
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        message = f"Line {start} starts a cell that is too long. Close its quotation marks."
        raise InvalidInput.because("invalid_csv", message, name) from None


def _short_lines(text: str, delimiter: str, name: str) -> Iterator[str]:
    """Not io.StringIO, which would hold the whole text again at four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if end - start > 10**6 and text.count(delimiter, start, end) > 10**5:
            message = "A line has more than 100,000 cells, so this is no table of results."
            raise InvalidInput.because("invalid_csv", message, name)
        yield text[start:end]
        start = end


def _table(
    name: str,
    delimiter: str,
    lines: Lines,
    reading: Reading,
    is_wanted: Callable[[Layout], bool],
    wide: bool,
) -> Table | None:
    for number, header in islice(lines, ROWS_BEFORE_HEADER):
        layout = layout_of(header[:_MOST_COLUMNS], reading.choices.columns)
        if is_wanted(layout):
            check_layout(layout, name, f"Line {number}", reading)
            table = Table(name, layout, delimiter)
            table.add_rows(_checked(lines, header, layout, name, reading), f"{name}, line")
            return table
        if wide and list(layout.positions) == ["task"] and sum(map(bool, layout.headers)) > 2:
            return _wide_table(name, header, layout, lines, reading)
    return None


def _checked(lines: Lines, header: list[str], layout: Layout, name: str, reading: Reading) -> Lines:
    width = max(position for position, cell in enumerate(header, 1) if cell.strip())
    needed = 1 + max(layout.positions.get(column, 0) for column in ("task", *OUTCOME_COLUMNS))
    problems, header = ProblemList(), header[:width]
    for number, cells in lines:
        reading.allowance.count_rows()
        if cells[0].lstrip().startswith("#") and not any(map(str.strip, cells[1:])):
            continue
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            message = (
                f"Line {number} does not have the header's {width} cells. Remove it if it is a "
                "note, and put quotation marks around a value that holds the separator."
            )
            problems.add("invalid_row", message, name)
            if len(problems) > 10 * MOST_LISTED:
                break
        # Files that were joined repeat their header.
        elif cells[:width] != header:
            yield number, cells
    problems.refuse_if_any()


def _wide_table(
    name: str, header: list[str], layout: Layout, lines: Lines, reading: Reading
) -> Table | None:
    """A row for each task and a column for each model, if every cell is a yes, a no or empty."""
    task = layout.positions["task"]
    models = {n: model for n, model in enumerate(layout.headers) if model and n != task}
    first = list(islice(lines, ROWS_BEFORE_HEADER))
    words = {_tidy(cells[n]).casefold() for _, cells in first for n in models if n < len(cells)}
    if words.isdisjoint(ANSWERS) or words - ANSWERS.keys() - set(NO_VALUE):
        return None
    table = Table(name, layout_of(["task", "model", "resolved"], {}), is_wide=True)

    def results() -> Lines:
        for number, cells in _checked(chain(first, lines), header, layout, name, reading):
            reading.allowance.count_rows(len(models) - 1)
            for n, model in models.items():
                yield number, [cells[task], model, cells[n] if n < len(cells) else ""]

    table.add_rows(results(), f"{name}, line")
    return table


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())
