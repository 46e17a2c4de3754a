"""Read the plain format: JSON Lines, with one user turn a line."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from authoring.curate.queries import Query
from fullpass_formats.limits import DEFAULT_LIMITS, MIB
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.text_files import parse_json_records, read_text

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
