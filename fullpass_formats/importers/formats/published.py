"""Tables of published percentages, with a row for each model, harness and track."""

from collections.abc import Sequence

from fullpass_formats.importers.importer import Candidate, Importer, Reading
from fullpass_formats.importers.shapes import Aggregate, StatedTags
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables.cells import Claims, Numbers, refusal
from fullpass_formats.importers.tables.columns import PUBLISHED_EFFORT, holds_figures
from fullpass_formats.importers.tables.finding import Row, Table, note_columns, read_tables
from fullpass_formats.problems import InvalidInput, ProblemList

_METRICS = ("full_pass", "strict", "graded")


class PublishedFigures(Importer[Table]):
    name = "published"

    def recognise(self, file: Candidate, reading: Reading) -> list[Table]:
        return read_tables(file, reading, holds_figures)

    def read(self, found: Sequence[tuple[Source, Table]], reading: Reading) -> list[Aggregate]:
        tables = [table for _, table in found]
        named = ("model", "harness", "harness_version", "effort", "mode", "track", "tasks")
        note_columns(tables, {*named, *_METRICS, *PUBLISHED_EFFORT}, reading)
        return _aggregates(tables)


def _aggregates(tables: Sequence[Table]) -> list[Aggregate]:
    claims, problems, aggregates = Claims(tables), ProblemList(), []
    for table in tables:
        numbers, read = Numbers(table, _METRICS + PUBLISHED_EFFORT), []
        for row in table.rows:
            with problems.collecting():
                read.append(_aggregate(row, claims.of(row), numbers))
        largest = max((max(a.full_pass, a.strict or 0, a.graded or 0) for a in read), default=0)
        if 0 < largest <= 1 and not any("%" in row["full_pass"] for row in table.rows):
            message = (
                "No figure is above 1, so these may be shares. Give percentages from 0 to 100, "
                'with "%" after them if they are this small.'
            )
            problems.add("ambiguous_scale", message, table.name)
        aggregates += read
    problems.refuse_if_any()
    return aggregates


def _aggregate(row: Row, claim: StatedTags, numbers: Numbers) -> Aggregate:
    figures = full_pass, strict, graded = [numbers.read(row, metric) for metric in _METRICS]
    if full_pass is None:
        raise refusal(row, "full_pass", "but no row is shown without its completion. Give it.")
    for metric, figure in zip(_METRICS, figures, strict=True):
        if figure is not None and figure > 100:
            raise refusal(row, metric, "but should be a percentage from 0 to 100.")
    if (known := [figure for figure in figures if figure is not None]) != sorted(known):
        message = "No results give these figures: full_pass <= strict <= graded. Check the columns."
        raise InvalidInput.because("impossible_figures", message, row.place)
    tasks = numbers.read(row, "tasks", whole=True)
    size = None if tasks is None else int(tasks)
    given = {column: numbers.read(row, column) for column in PUBLISHED_EFFORT}
    effort = {column: figure for column, figure in given.items() if figure is not None}
    return Aggregate(claim, row.place, row["track"], size, full_pass, strict, graded, effort)
