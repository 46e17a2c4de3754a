"""Read a benchmark's task ids from its own data file, or from its folder of tasks."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks.task_ids import check_ids
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.importers.importer import Candidate, Choices, Reading, some_of
from fullpass_formats.importers.limits import LOCAL, Allowance
from fullpass_formats.importers.sources import Source, Sources
from fullpass_formats.importers.tables.columns import bare, layout_of
from fullpass_formats.importers.tables.finding import read_tables
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.spelling import field_of

# A folder with one of these is a task of Harbor, Terminal-Bench 1 or Aider's benchmark.
_TASK_MARKS = frozenset({"task.toml", "task.yaml", "task.yml", "instruction.md", ".meta", ".docs"})
# In a data file, "task" and "problem" often hold the request itself, so these come first.
_ID_HEADERS = ("instanceid", "taskid", "problemid", "caseid", "sampleid", "uuid", "id", "taskname")
_LAST_RESORTS = ("name", "slug")
_LISTS = ("tasks", "task_ids", "instances", "instance_ids", "cases", "samples", "problems", "data")


def ids_in_data_file(path: Path) -> list[str] | None:
    """None for a file that is neither JSON nor a table with a header: a plain list, perhaps."""
    file = Candidate(Source(path, path.name, LOCAL))
    if file.values:
        return checked_ids(_json_ids(file.values, path.name), path.name)
    if file.damage and path.suffix.lower() in (".json", ".jsonl"):
        raise file.damage
    is_table = path.suffix.lower() in (".csv", ".tsv", ".xlsx")
    if not (is_table or file.zip_entries or any(mark in file.text for mark in ",;\t|")):
        return None
    reading = Reading(Sources([]), None, Choices(), Allowance(LOCAL))
    for choice in [{"task": header} for header in _ID_HEADERS] + [{}]:
        reading.choices = Choices(choice)
        if tables := read_tables(file, reading, lambda layout: "task" in layout.positions):
            return checked_ids([row["task"] for row in tables[0].rows], path.name)
    return None


def id_header(headers: Sequence[str], name: str) -> str:
    by_spelling = {bare(header): header for header in headers}
    layout = layout_of(headers, {})
    usual = [bare(layout.header_of("task"))] if "task" in layout.positions else []
    for spelling in (*_ID_HEADERS, *usual, *_LAST_RESORTS):
        if spelling in by_spelling:
            return by_spelling[spelling]
    message = f'None of the fields {some_of(headers, 20)} is known as an id. Call one "task_id".'
    raise InvalidInput.because("no_tasks", message, name)


def _json_ids(values: list[Any], name: str) -> list[Any]:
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
        return list(items)
    if not isinstance(items, list) or not items or not isinstance(items[0], dict):
        return items if isinstance(items, list) else [items]
    header = id_header(list(items[0]), name)
    return [item.get(header) if isinstance(item, dict) else None for item in items]


def checked_ids(given: Sequence[Any], name: str) -> list[str]:
    """A table may have several rows for a task, such as one for each criterion."""
    problems, ids = ProblemList(), {}
    for number, value in enumerate(given, 1):
        if type(value) in (str, int):
            ids[unicodedata.normalize("NFC", str(value)).strip()] = f"{name}, task {number}"
        else:
            problems.add(
                "bad_task_id", "This task has no id. Give it one.", f"{name}, task {number}"
            )
    check_ids(ids.items(), problems)
    if not given:
        problems.add("no_tasks", "There are no tasks in this file.", name)
    problems.refuse_if_any()
    return list(ids)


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
