"""Gather the queries of several logs, earliest first. The plain format has one user turn a line."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from authoring.curate.queries import Query
from authoring.curate.transcripts import read_transcript
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.limits import DEFAULT_LIMITS, MIB
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.text_files import open_text, parse_json_records, read_text

_LIMITS = replace(DEFAULT_LIMITS, json_bytes=1024 * MIB)


def _blank_as_unknown(value: Any) -> Any:
    return (value.strip() or None) if isinstance(value, str) else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


_Flag = Annotated[bool | None, BeforeValidator(_blank_as_unknown)]


class _Turn(Document):
    conversation: Name
    text: Annotated[str, BeforeValidator(_number_as_text)]
    project: Annotated[str | None, BeforeValidator(_blank_as_unknown)] = None
    edited: _Flag = None
    rollback: _Flag = None
    blocked: _Flag = None


def read_plain_log(log: Path) -> list[Query]:
    name = str(log)
    queries, problems = [], ProblemList()
    for value, line in parse_json_records(read_text(log, name, _LIMITS), name):
        if line is None and isinstance(value, list):
            placed = [(f"Item {number}", item) for number, item in enumerate(value, 1)]
        else:
            placed = [(f"Line {line or 1}", value)]
        for place, item in placed:
            with problems.collecting():
                turn = validated(_Turn, item, name, place)
                queries.append(
                    Query(
                        turn.conversation,
                        turn.text.strip(),
                        log,
                        place.lower(),
                        app=turn.project,
                        edited=turn.edited,
                        rollback=bool(turn.rollback),
                        blocked=bool(turn.blocked),
                    )
                )
    problems.refuse_if_any()
    return queries


_ENDINGS = (".jsonl", ".ndjson", ".json")
_PLAIN_KEY = re.compile(r'"\s*conversation\s*"\s*:', re.I)
_TRANSCRIPT_KEY = re.compile(r'"(session_?id|payload|schema_version|thread_id)"\s*:', re.I)
_HEAD_CHARACTERS = 65_536


@dataclass(frozen=True)
class QueryLogs:
    queries: list[Query]
    # Every file that was read as a log, even one that gave no query.
    logs: list[Path]


def read_queries(paths: Sequence[Path], out: Path, say: Callable[[str], None]) -> QueryLogs:
    """In a folder, `out` and files that are not logs are skipped."""
    problems = ProblemList()
    logs: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        if path.is_dir():
            logs |= {file.resolve(): (file, False) for file in _files_below(path, out.resolve())}
        elif path.is_file():
            logs[path.resolve()] = (path, True)
        else:
            problems.add("not_found", "There is no such file or folder. Check the path.", str(path))
    queries, read, passed_over = [], [], []
    for log, named in logs.values():
        with problems.collecting():
            if (found := _read(log, named)) is None:
                passed_over.append(log)
            else:
                queries += found
                read.append(log)
    problems.refuse_if_any()
    if passed_over:
        say(f"Files passed over as not logs: {len(passed_over):,}, such as {passed_over[0]}.")
    if not queries:
        message = "These logs hold no user turn. Give session transcripts, or plain JSON Lines."
        raise InvalidInput.because("no_queries", message)
    return QueryLogs(_in_order(queries), read)


def _files_below(folder: Path, out: Path) -> Iterator[Path]:
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if not is_skipped(name) and Path(above, name).resolve() != out
        )
        for name in sorted(names):
            file = Path(above, name)
            if name.lower().endswith(_ENDINGS) and not is_skipped(name) and file.is_file():
                yield file


def _read(log: Path, named: bool) -> list[Query] | None:
    try:
        with log.open("rb") as file, open_text(file, errors="replace") as text:
            head = text.read(_HEAD_CHARACTERS)
    except OSError as error:
        message = f"This cannot be read ({error.strerror})."
        raise InvalidInput.because("unreadable_log", message, str(log)) from None
    seems_plain = _PLAIN_KEY.search(head)
    if seems_plain and not _TRANSCRIPT_KEY.search(head):
        return read_plain_log(log)
    try:
        return read_transcript(log)
    except InvalidInput:
        return read_plain_log(log) if named or seems_plain else None


def _in_order(queries: list[Query]) -> list[Query]:
    """Queries with a time are sorted among themselves. The others keep their places."""
    # A resumed session's file repeats the earlier turns, which were still asked only once.
    firsts = {(q.time, q.text): q for q in reversed(queries) if q.time}
    queries = [q for q in queries if not q.time or firsts[q.time, q.text] is q]
    timed = iter(sorted((q.time, at) for at, q in enumerate(queries) if q.time))
    return [queries[next(timed)[1]] if query.time else query for query in queries]
