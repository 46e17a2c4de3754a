"""Read the cells of a stranger's xlsx workbook as text, within bounds."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from fullpass_formats.files.archive_entries import Kind, read_entries
from fullpass_formats.limits import Limits, size_in_words
from fullpass_formats.problems import InvalidInput

MOST_ROWS = 200_000
MOST_COLUMNS = 64
_VALUELESS_FORMULA = re.compile(
    rb"<c\b(?P<attributes>[^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*"
    rb"(?:(?P<empty_value><v(?:\s[^<>]*)?(?:/>|></v>))|</c>)"
)
_TEXT_TYPE = re.compile(rb"""\st=["']str["']""")

# Each row's number and its cells.
Lines = list[tuple[int, list[str]]]


def is_workbook(path: Path, limits: Limits) -> bool:
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            return False
        file.seek(0)
        return any(entry.name == "xl/workbook.xml" for entry in read_entries(file, limits))


def read_sheets(path: Path, name: str, limits: Limits) -> dict[str, Lines]:
    # Slow to import, and most results are not workbooks.
    from openpyxl import load_workbook

    _require_harmless(path, name, limits)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                return dict(_sheets(book, name))
    except (InvalidInput, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever damaged XML makes it raise.
        message = "The workbook is damaged. Save it again as xlsx, or as CSV."
        raise InvalidInput.because("broken_workbook", message, name) from error


def _require_harmless(path: Path, name: str, limits: Limits) -> None:
    with path.open("rb") as file:
        parts = [entry for entry in read_entries(file, limits) if entry.kind is Kind.FILE]
        if sum(part.size for part in parts) > limits.json_bytes:
            limit = size_in_words(limits.json_bytes)
            message = f"The workbook unpacks to more than {limit}, the limit. Save it as CSV."
            raise InvalidInput.because("unpacked_too_large", message, name)
        for part in parts:
            # Without its zero bytes, UTF-16 reads like UTF-8.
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


def _sheets(book: Any, name: str) -> Iterator[tuple[str, Lines]]:
    rows_left = MOST_ROWS
    for sheet in book.worksheets:
        # The size that a sheet declares is often wrong, and would cut its rows short.
        sheet.reset_dimensions()
        lines = []
        for number, row in enumerate(sheet.iter_rows(max_col=MOST_COLUMNS), 1):
            if (rows_left := rows_left - 1) < 0:
                message = f"The workbook has more than {MOST_ROWS:,} rows. Save it as CSV."
                raise InvalidInput.because("too_many_rows", message, name)
            if any(cell.value is not None for cell in row):
                lines.append((number, [_text_of(cell) for cell in row]))
        yield sheet.title, lines


def _text_of(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) in (int, float) and "%" in cell.number_format:
        return f"{100 * cell.value:.12g}%"
    return str(cell.value)
