"""Say why files gave no results: for a table, which columns it has and which it lacks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from fullpass_formats.importers.importer import Candidate, ColumnsNeeded, Reading, some_of
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables.columns import OUTCOME_COLUMNS, Layout, layout_of
from fullpass_formats.importers.tables.finding import ROWS_BEFORE_HEADER, grids_in
from fullpass_formats.importers.tables.json_rows import row_lists_in
from fullpass_formats.problems import InvalidInput, ProblemList

_NOTHING = "No results were recognised."
_FORMATS = (
    "Give a Harbor or Terminal-Bench folder, SWE-bench reports, Inspect logs, Aider's results, "
    "verdict files, a JUnit or CTRF report for each task, or a table in CSV, xlsx or JSON with "
    'the columns "task" and "resolved".'
)
_FILES_TRIED = 5
_MOST_HEADERS = 200


def refusal_of(sources: Sequence[Source], reading: Reading) -> InvalidInput:
    """Describes the table among the first few files that is nearest to one of results."""
    tables: list[tuple[str, Layout]] = []
    for source in sources[:_FILES_TRIED]:
        with suppress(InvalidInput):
            for name, header in _headers(Candidate(source)):
                if sum(map(bool, header)) > 1:
                    layout = layout_of(header[:_MOST_HEADERS], reading.choices.columns)
                    tables.append((name, layout))
    if not tables:
        return InvalidInput.because("unknown_format", f"{_NOTHING} {_FORMATS}")
    name, layout = max(tables, key=lambda table: len(table[1].positions))
    lacking = {"task": "the task's id", "resolved": "whether it passed"}
    if "task" in layout.positions:
        del lacking["task"]
    if lacking.get("task") and not layout.positions.keys().isdisjoint(OUTCOME_COLUMNS):
        del lacking["resolved"]
    headers = list(filter(None, layout.headers))
    renames = " and ".join(f'"{column}"' for column in lacking)
    flags = " ".join(f"--column {column}=HEADER" for column in lacking)
    problems = ProblemList()
    message = (
        f"{_NOTHING} This table has the columns {some_of(headers, 20)}, and none is known to give "
        f"{' or '.join(lacking.values())}. It needs a row for each task of each run, with "
        f"{renames}: rename the columns, or choose them ({flags})."
    )
    problems.add("unknown_format", message, name)
    return ColumnsNeeded(problems.listed(), headers)


def _headers(file: Candidate) -> Iterator[tuple[str, list[str]]]:
    for header, rows, _ in row_lists_in(file):
        if len(rows) > 1:
            yield file.source.name, header
    for name, splits in grids_in(file):
        firsts = (
            cells for lines in splits.values() for _, cells in islice(lines, ROWS_BEFORE_HEADER)
        )
        # Titles are narrower than the table, and the header is its first row.
        yield name, max(firsts, key=lambda cells: sum(map(bool, cells)), default=[])
