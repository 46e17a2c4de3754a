"""Find the user's turns in a harness's transcript, and infer what came of each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from authoring.curate.queries import Commit, Query
from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolCall,
    LoggedToolResult,
    Message,
    Session,
)
from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.values import parsed

_Effect = Literal["edit", "rollback", "unknown"]

_ADDED_BY_HARNESS = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>", re.S)
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "code", "input")
_QUOTED = re.compile(r"'[^'\n]*'|\"[^\"\n]*\"")
_START = r"(?:^|[;&|(\n]|\bxargs|\bsudo)\s*"
_ROLLS_BACK = re.compile(
    _START + r"git (?:-C \S+ )?(?:revert|reset --hard|restore(?! --staged)"
    r"|checkout (?:\S+ )?(?:--\s|\.(?:\s|$)))"
)
_WRITES = re.compile(
    _START + r"(?:apply_patch|patch|tee|mv|cp|rm|touch|git (?:apply|mv|rm)"
    r"|(?:sed|perl) (?:-\w+ )*-\w*i\w*)\b|(?<![\d&=>-])>>?\s*(?!/dev/|/tmp/)[\w./~$]"
)
_RUNS_CODE = re.compile(_START + r"(?:python[\d.]*|node|npx|bash|sh|make|\./\S+)\s")
_SUB_AGENTS = ("task", "agent", "spawn_agent")
_OBSTACLE = re.compile(
    r"permission denied|operation not permitted|read-only file system|no space left"
    r"|requested permissions|permission to use|requires approval|sandbox\w* (?:denied|blocked)"
    r"|could not resolve host|network is unreachable|\b(?:EACCES|ENOTFOUND|EAI_AGAIN|ENOSPC)\b",
    re.I,
)
# Codex and ATIF do not mark a failed call. Its output says so.
_SAYS_IT_FAILED = re.compile(
    r'(?:exit code|exited with code|"exit_code"):? ?[1-9]|^(?:apply_patch|patch) .{0,20}'
    r"(?:failed|rejected)|^error\b",
    re.I,
)


def read_transcript(log: Path) -> list[Query]:
    with log.open("rb") as content:
        sessions, turns = _split(read_events(content, str(log)))
    conversation = next((s.session_id for s in sessions if s.session_id), str(log))
    start = next((session for session in sessions if session.git_commit), None)
    queries: list[Query] = []
    # The turns whose edits have not been rolled back.
    standing: list[Query] = []
    for number, (message, events) in enumerate(turns, 1):
        text = _ADDED_BY_HARNESS.sub("", message.text).strip() or message.text.strip()
        query = Query(conversation, text, log, f"turn {number}", message.time)
        if start:
            query.app = Commit(start.git_commit, start.working_folder, outdated=bool(standing))
        effects = list(_effects(events))
        changes = [effect for effect in effects if effect != "unknown"]
        # A rollback after an edit in the same turn is ordinary work, and undoes no request.
        if changes[:1] == ["rollback"] and standing:
            standing.pop().rollback = True
        if "edit" in effects:
            query.edited = True
            standing.append(query)
        else:
            query.edited = None if "unknown" in effects else False
            query.blocked = any(map(_is_obstacle, events))
        queries.append(query)
    return queries


def _split(
    events: Iterable[LogEvent],
) -> tuple[list[Session], list[tuple[Message, list[LogEvent]]]]:
    sessions: list[Session] = []
    turns: list[tuple[Message, list[LogEvent]]] = []
    for event in events:
        if isinstance(event, Session):
            sessions.append(event)
        elif isinstance(event, Message) and event.role == "user" and not event.delegated:
            turns.append((event, []))
        elif turns and isinstance(event, LoggedToolCall | LoggedToolResult | Failure):
            turns[-1][1].append(event)
    return sessions, turns


def _effects(events: Sequence[LogEvent]) -> Iterator[_Effect]:
    failed = {e.call_id for e in events if isinstance(e, LoggedToolResult) and _failed(e)} - {""}
    for call in events:
        if not isinstance(call, LoggedToolCall) or call.id in failed:
            continue
        if call.kind == "modification":
            yield "rollback" if call.input.get("command") == "undo_edit" else "edit"
        elif call.name.lower() in _SUB_AGENTS:
            yield "unknown"
        elif call.kind == "execution":
            command = _QUOTED.sub("x", _command(call))
            if _ROLLS_BACK.search(command):
                yield "rollback"
            if _WRITES.search(command):
                yield "edit"
            elif _RUNS_CODE.search(command):
                yield "unknown"


def _command(call: LoggedToolCall) -> str:
    given = next((call.input[key] for key in _COMMAND_KEYS if key in call.input), "")
    match parsed(given):
        case [_, "-c" | "-lc", str(script)]:
            return script
        case list(words):
            return " ".join(map(str, words))
    return given


def _failed(result: LoggedToolResult) -> bool:
    return result.failed or bool(_SAYS_IT_FAILED.search(result.text[:200]))


def _is_obstacle(event: LogEvent) -> bool:
    if isinstance(event, Failure):
        return event.text != "interrupted"
    return (
        isinstance(event, LoggedToolResult)
        and _failed(event)
        and bool(_OBSTACLE.search(event.text))
    )
