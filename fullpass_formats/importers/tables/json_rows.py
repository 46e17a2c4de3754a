"""Find a table's rows in JSON: a list or lines of objects, an object keyed by task, or columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from fullpass_formats.importers.importer import Candidate, Reading, some_of
from fullpass_formats.importers.tables import words
from fullpass_formats.importers.tables.columns import OUTCOME_COLUMNS, bare, holds_tasks, layout_of
from fullpass_formats.importers.tables.finding import Table, check_layout

# The header under which the keys of an object of rows are read.
_KEY = "key"
# Among the fields above a list, the key that it lies under.
_UNDER = "\0"
# These say only that rows follow, so the key above them counts.
_ROWS = ("results", "tasks", "instances", "rows")
_MOST_KEYS = 200
_MOST_LISTS = 200
_DEPTH = 2
# A document may give these once, above its rows.
_INHERITED = ("model", "harness", "harness_version", "effort", "mode", "run", "language")

JsonRow = dict[str, Any]
# A header, its rows, and the fields above them.
RowList = tuple[list[str], list[JsonRow], JsonRow]


def row_lists_in(file: Candidate) -> Iterator[RowList]:
    """Each list of objects that may be a table."""
    values = file.values
    found = _lists(values[0], {}, _DEPTH) if len(values) == 1 else _lists(values, {}, 0)
    for rows, above in islice(found, _MOST_LISTS):
        keys = dict.fromkeys(key for row in rows for key in islice(row, _MOST_KEYS))
        yield list(islice(keys, _MOST_KEYS)), rows, above


def read_json_tables(file: Candidate, reading: Reading) -> list[Table]:
    tables, chosen, name = list[Table](), reading.choices.columns, file.source.name
    lists = list(row_lists_in(file))
    named_by_keys = _what_keys_name(lists, reading)
    for header, rows, above in lists:
        if named_by_keys and _UNDER in above:
            above = {named_by_keys: above[_UNDER]} | above
        own, outer = layout_of(header, chosen), layout_of(list(above), {})
        inherited = [c for c in _INHERITED if c in outer.positions and c not in own.positions]
        shared = {c: above[list(above)[outer.positions[c]]] for c in inherited}
        shared = {column: value for column, value in shared.items() if _text(column, value)}
        layout = layout_of([*header, *shared], chosen)
        # The document itself is tried last, as one row, unless it holds rows.
        if not holds_tasks(layout) or (tables and rows[0] is file.document):
            continue
        outcome = next(layout.positions[c] for c in OUTCOME_COLUMNS if c in layout.positions)
        given = (row.get(header[outcome]) for row in rows) if outcome < len(header) else ()
        if not chosen and not any(map(_may_be_result, given)):
            continue
        check_layout(layout, name, "Each row", reading)
        reading.allowance.count_rows(len(rows))
        if "criterion" not in layout.positions:
            # Each row is a result, so too many are refused before they are copied into a table.
            reading.allowance.check_room_for(len(rows))
        # Only the cells that are read are turned into text.
        read = set(layout.positions.values())
        keys = [key if n in read else None for n, key in enumerate([*header, *shared])]
        lines = (
            (n, [_text(key, row.get(key, shared.get(key))) if key else "" for key in keys])
            for n, row in enumerate(rows, 1)
        )
        tables.append(Table(name, layout))
        tables[-1].add_rows(lines, f"{name}, row")
    return tables


def _what_keys_name(lists: Sequence[RowList], reading: Reading) -> str:
    """Lists under several keys are a language's if the ids say so, and models' if they overlap."""
    tasks_under: dict[str, set[str]] = {}
    for header, rows, above in lists:
        layout = layout_of(header, reading.choices.columns)
        if _UNDER in above and holds_tasks(layout):
            key = header[layout.positions["task"]]
            if any(reading.ids.find(f"{above[_UNDER]}/{row.get(key)}") for row in rows[:5]):
                return "language"
            if "model" not in layout_of([*header, *above], reading.choices.columns).positions:
                tasks_under.setdefault(above[_UNDER], set()).update(str(r.get(key)) for r in rows)
    if sum(map(len, tasks_under.values())) == len(set().union(*tasks_under.values())):
        return ""
    message = f"Each key was read as the name of a model: {some_of(list(tasks_under))}."
    reading.warnings.add("wide_table", message)
    return "model"


def merged(tables: Sequence[Table]) -> list[Table]:
    """A file for each task is one table, whose whole columns show how its values are meant."""
    by_headers: dict[tuple[str, ...], Table] = {}
    for table in tables:
        by_headers.setdefault(table.layout.headers, replace(table, rows=[])).rows.extend(table.rows)
    return list(by_headers.values())


def _lists(value: Any, above: JsonRow, depth: int) -> Iterator[tuple[list[JsonRow], JsonRow]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield value, above
        for item in value[:_MOST_LISTS] if depth else ():
            yield from _inner_lists(item, above, depth)
    elif isinstance(value, dict) and value:
        if rows := _from_columns(value) or _keyed_by_task(value):
            yield rows, above
            return
        yield from _inner_lists(value, above, depth)
        if depth == _DEPTH:
            yield [value], {}


def _inner_lists(
    holder: JsonRow, above: JsonRow, depth: int
) -> Iterator[tuple[list[JsonRow], JsonRow]]:
    given = dict(islice(holder.items(), _MOST_KEYS))
    layout = layout_of(list(given), {})
    # An object that is itself a result holds details, such as its tests, and no further results.
    if depth and (layout.is_guess or not holds_tasks(layout)):
        for key, inner in given.items():
            under = above.get(_UNDER, key) if key in _ROWS else key
            yield from _lists(inner, above | given | {_UNDER: under}, depth - 1)


def _from_columns(value: JsonRow) -> list[JsonRow]:
    """As pandas writes a table: each column a list, or an object keyed by row."""
    if len(value) > _MOST_KEYS or not holds_tasks(layout_of(list(value), {})):
        return []
    columns = list(value.values())
    if not all(isinstance(c, list | dict) and len(c) == len(columns[0]) for c in columns):
        return []
    keyed = [c if isinstance(c, dict) else dict(enumerate(c)) for c in columns]
    return [{name: c.get(key) for name, c in zip(value, keyed, strict=True)} for key in keyed[0]]


def _keyed_by_task(value: JsonRow) -> list[JsonRow]:
    if not all(isinstance(item, dict) for item in value.values()):
        return []
    # Objects of nothing but objects are groups of rows, such as one for each model.
    if all(isinstance(inner, dict) for item in value.values() for inner in item.values()):
        return []
    first = layout_of(list(islice(next(iter(value.values())), _MOST_KEYS)), {})
    if first.positions.keys().isdisjoint(OUTCOME_COLUMNS) and len(value) < 3:
        return []
    if "task" in first.positions and bare(first.header_of("task")) != _KEY:
        return list(value.values())
    return [item | {_KEY: task} for task, item in value.items()]


def _may_be_result(value: Any) -> bool:
    if isinstance(value, str):
        word = value.strip().casefold()
        return word in words.ANSWERS or word in words.PENDING or word[:1].isdigit()
    return isinstance(value, int | float)


def _text(key: str, value: Any) -> str:
    """A model or a version may be given as an object that describes it."""
    if isinstance(value, dict):
        names = ("version", "version_string") if "version" in key.lower() else ("name", "id")
        value = next((value[name] for name in (*names, "value") if name in value), None)
    if isinstance(value, float) and value.is_integer() and "version" not in key.lower():
        value = int(value)
    return "" if value is None or isinstance(value, dict | list) else str(value)[:1000]
