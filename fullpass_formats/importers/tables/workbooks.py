"""Read the cells of a stranger's xlsx workbook as text, within bounds."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from fullpass_formats.files.archive_entries import EntryKind, read_entries
from fullpass_formats.importers.limits import WORKBOOK_COLUMNS, WORKBOOK_ROWS
from fullpass_formats.limits import Limits, size_in_words
from fullpass_formats.problems import InvalidInput

_VALUELESS_FORMULA = re.compile(
    rb"<c\b(?P<attributes>[^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*"
    rb"(?:(?P<empty_value><v(?:\s[^<>]*)?(?:/>|></v>))|</c>)"
)
_TEXT_TYPE = re.compile(rb"""\st=["']str["']""")

# Each row's number and its cells.
_Lines = Iterator[tuple[int, list[str]]]


def read_sheets(path: Path, name: str, limits: Limits) -> Iterator[tuple[str, _Lines]]:
    """Read each sheet's lines before asking for the next sheet. They are never all in memory."""
    # Slow to import, and most results are not workbooks.
    from openpyxl import load_workbook

    _require_harmless(path, name, limits)
    with path.open("rb") as file:
        with _as_refusal(name):
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            rows_read = count(1)
            for sheet in book.worksheets:
                yield sheet.title, _lines(sheet, name, rows_read)


@contextmanager
def _as_refusal(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    # openpyxl lets through whatever damaged XML makes it raise.
    except Exception as error:
        message = "The workbook is damaged. Save it again as xlsx, or as CSV."
        raise InvalidInput.because("broken_workbook", message, name) from error


def _require_harmless(path: Path, name: str, limits: Limits) -> None:
    with path.open("rb") as file:
        parts = [entry for entry in read_entries(file, limits) if entry.kind is EntryKind.FILE]
        if sum(part.size for part in parts) > limits.json_bytes:
            limit = size_in_words(limits.json_bytes)
            message = f"The workbook unpacks to more than {limit}, the limit. Save it as CSV."
            raise InvalidInput.because("unpacked_too_large", message, name)
        for part in parts:
            # Zero bytes are dropped so that no encoding of the XML can hide a declaration.
            content = b"".join(part.chunks()).replace(b"\0", b"")
            if b"<!ENTITY" in content:
                message = "The workbook declares XML entities, which are not read. Save it as CSV."
                raise InvalidInput.because("broken_workbook", message, name)
            if _has_uncalculated_formula(content):
                message = "A formula in the workbook has no saved value. Paste the cells as values."
                raise InvalidInput.because("uncalculated_formula", message, name)


def _has_uncalculated_formula(sheet: bytes) -> bool:
    # In a cell of the text type, an empty value is a result: that of =IF(A1, "", "x").
    return any(
        not (cell["empty_value"] and _TEXT_TYPE.search(cell["attributes"]))
        for cell in _VALUELESS_FORMULA.finditer(sheet)
    )


def _lines(sheet: Any, name: str, rows_read: Iterator[int]) -> _Lines:
    # The size that a sheet declares is often wrong, and would cut its rows short.
    sheet.reset_dimensions()
    rows = sheet.iter_rows(max_col=WORKBOOK_COLUMNS)
    for number in count(1):
        with _as_refusal(name):
            row = next(rows, None)
            cells = [_text_of(cell) for cell in row or ()]
        if row is None:
            return
        if next(rows_read) > WORKBOOK_ROWS:
            message = f"The workbook has more than {WORKBOOK_ROWS:,} rows. Save it as CSV."
            raise InvalidInput.because("too_many_rows", message, name)
        yield number, cells


def _text_of(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) in (int, float) and "%" in cell.number_format:
        return f"{100 * cell.value:.12g}%"
    return str(cell.value)
