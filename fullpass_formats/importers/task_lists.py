"""Read a benchmark's task ids from its own data file, or from its folder of tasks."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks.benchmark_folder import read_task_ids
from fullpass_formats.benchmarks.task_ids import check_ids
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.importers.importer import Candidate, Choices, Reading, some_of
from fullpass_formats.importers.limits import LOCAL, Allowance
from fullpass_formats.importers.sources import Source, Sources
from fullpass_formats.importers.tables.columns import bare, layout_of
from fullpass_formats.importers.tables.finding import read_tables
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.spelling import field_of

# A folder with one of these is a task of Harbor, Terminal-Bench 1 or Aider's benchmark.
_TASK_MARKS = frozenset({"task.toml", "task.yaml", "task.yml", "instruction.md", ".meta", ".docs"})
# In a data file, "task" and "problem" often hold the request itself, so these come first.
_ID_HEADERS = ("instanceid", "taskid", "problemid", "caseid", "sampleid", "uuid", "id", "taskname")
# With one of these columns, a table has several rows for a task. Otherwise a repeat is refused.
_WITHIN_A_TASK = ("criterion", "model", "harness", "run", "attempt")
_LAST_RESORTS = ("name", "slug")
_LISTS = ("tasks", "task_ids", "instances", "instance_ids", "cases", "samples", "problems", "data")


def ids_in_file(path: Path) -> list[str]:
    """From Parquet, JSON, JSON Lines, CSV or xlsx, or from a text file with an id on each line."""
    if not path.is_file():
        raise InvalidInput.because("not_found", "There is no such file. Check the path.", str(path))
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _ids_in_rows(parquet_rows(path, ids_only=True), path.name)
    return _ids_in_data_file(path) or read_task_ids(path)


def _ids_in_data_file(path: Path) -> list[str] | None:
    """None for a file that is neither JSON nor a table with a header: a plain list, perhaps."""
    file = Candidate(Source(path, path.name, LOCAL))
    if file.values:
        return _json_ids(file.values, path.name)
    if file.damage and path.suffix.lower() in (".json", ".jsonl"):
        raise file.damage
    is_table = path.suffix.lower() in (".csv", ".tsv", ".xlsx")
    if not (is_table or file.zip_entries or any(mark in file.text for mark in ",;\t|")):
        return None
    reading = Reading(Sources([]), None, Choices(), Allowance(LOCAL))
    for header in (*_ID_HEADERS, None, *_LAST_RESORTS):
        reading.choices = Choices({"task": header} if header else {})
        if tables := read_tables(file, reading, lambda layout: "task" in layout.positions):
            rows = [{column: row[column] for column in tables[0].columns} for row in tables[0].rows]
            return _ids_in_rows(rows, path.name)
    return None


def parquet_rows(path: Path, *, ids_only: bool = False) -> list[dict[str, Any]]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        message = "Reading Parquet needs pyarrow. Run `pip install pyarrow`, or give JSON Lines."
        raise InvalidInput.because("missing_package", message, path.name) from None
    try:
        with parquet.ParquetFile(path) as file:
            columns = file.schema_arrow.names
            if ids_only:
                wanted = (_id_header(columns, path.name), "language")
                columns = [name for name in columns if name in wanted]
            return list(file.read(columns=columns).to_pylist())
    except (ArrowException, OSError) as error:
        message = "This Parquet file is damaged. Download it again."
        raise InvalidInput.because("invalid_parquet", message, path.name) from error


def _id_header(headers: Sequence[str], name: str) -> str:
    by_spelling = {bare(header): header for header in headers}
    layout = layout_of(headers, {})
    usual = [bare(layout.header_of("task"))] if "task" in layout.positions else []
    for spelling in (*_ID_HEADERS, *usual, *_LAST_RESORTS):
        if spelling in by_spelling:
            return by_spelling[spelling]
    message = f'None of the fields {some_of(headers, 20)} is known as an id. Call one "task_id".'
    raise InvalidInput.because("no_tasks", message, name)


def _json_ids(values: list[Any], name: str) -> list[str]:
    items = values[0] if len(values) == 1 else values
    if isinstance(items, dict):
        inner = (field_of(items, key) for key in _LISTS)
        listed = next((value for value in inner if isinstance(value, list | dict) and value), None)
        is_one_task = any(bare(key) in _ID_HEADERS for key in items)
        items = listed or ([items] if is_one_task else items)
    if isinstance(items, dict):
        if not all(isinstance(item, dict | bool) for item in items.values()):
            message = "This object is neither a task nor keyed by task. Give the benchmark's data."
            raise InvalidInput.because("no_tasks", message, name)
        return checked_ids(list(items), name)
    if not isinstance(items, list) or not items or not isinstance(items[0], dict):
        return checked_ids(items if isinstance(items, list) else [items], name)
    return _ids_in_rows([item if isinstance(item, dict) else {} for item in items], name)


def _ids_in_rows(rows: Sequence[Mapping[str, Any]], name: str) -> list[str]:
    """A name that is in several languages becomes "language/name", as Aider's folders do."""
    headers = list(rows[0]) if rows else ["task"]
    header, layout = _id_header(headers, name), layout_of(headers, {})
    ids = [row.get(header) for row in rows]
    if not all(type(id) in (str, int) for id in ids):
        return checked_ids(ids, name)
    if "language" in layout.positions:
        languages = [row.get(headers[layout.positions["language"]]) for row in rows]
        qualified = [f"{language}/{id}" for language, id in zip(languages, ids, strict=True)]
        ids = list(qualified) if all(languages) and len(set(qualified)) > len(set(ids)) else ids
    has_several_rows = not layout.positions.keys().isdisjoint(_WITHIN_A_TASK)
    return checked_ids(list(dict.fromkeys(ids)) if has_several_rows else ids, name)


def checked_ids(given: Sequence[Any], name: str) -> list[str]:
    problems, ids = ProblemList(), []
    for number, value in enumerate(given, 1):
        if type(value) in (str, int):
            ids.append((unicodedata.normalize("NFC", str(value)).strip(), f"{name}, task {number}"))
        else:
            problems.add(
                "bad_task_id", "This task has no id. Give it one.", f"{name}, task {number}"
            )
    check_ids(ids, problems)
    if not given:
        problems.add("no_tasks", "There are no tasks in this file.", name)
    problems.refuse_if_any()
    return [task for task, _ in ids]


def ids_in_task_folder(root: Path) -> list[str] | None:
    """None unless it holds other tools' task folders, at any depth."""
    found = [task.relative_to(root).parts for task in _task_folders(root)]
    if not found:
        return None
    names = [parts[-1] for parts in found]
    if any(parts[-3:-1] == ("exercises", "practice") for parts in found) and _repeats(names):
        names = ["/".join([*parts[-4:-3], parts[-1]]) for parts in found]
    if _repeats(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        message = f"These tasks are here twice: {some_of(twice)}. Give one dataset's folder."
        raise InvalidInput.because("duplicate_task", message, root.name)
    return checked_ids(names, root.name)


def _repeats(names: Sequence[str]) -> bool:
    return len(set(names)) < len(names)


def _task_folders(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        if Path(folder) != root and not _TASK_MARKS.isdisjoint([*files, *subfolders]):
            yield Path(folder)
            subfolders.clear()
        # A broken benchmark of our own, in cases/, must not pass for a list.
        kept = (n for n in subfolders if not (is_skipped(n) or n.startswith(".") or n == "cases"))
        subfolders[:] = sorted(kept)
