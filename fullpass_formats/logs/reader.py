"""Recognise a log by its content, and turn it into events, a line or a file at a time."""

import json
from collections import deque
from collections.abc import Iterator
from typing import IO, Any, Protocol

from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.logs import values
from fullpass_formats.logs.events import LogEvent
from fullpass_formats.logs.flaws import Flaws, starts_like_json
from fullpass_formats.logs.harnesses.atif import Atif
from fullpass_formats.logs.harnesses.claude_code import ClaudeCode, QwenCode
from fullpass_formats.logs.harnesses.codex import CodexExec, CodexRollout
from fullpass_formats.logs.harnesses.cursor import Cursor
from fullpass_formats.logs.harnesses.gemini_cli import GeminiSession, GeminiStream, GeminiSummary
from fullpass_formats.logs.harnesses.mini_swe_agent import MiniSweAgent
from fullpass_formats.logs.harnesses.opencode import Opencode
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import open_text


class LogFormat(Protocol):
    @staticmethod
    def recognises(line: values.Record) -> bool: ...

    @staticmethod
    def figure_holders(line: values.Record) -> Iterator[object]:
        """The objects from which `read` takes tokens, cost and time."""

    def read(self, line: values.Record) -> Iterator[LogEvent]: ...


# Qwen Code comes before Claude Code, from which only its first line tells it apart.
_FORMATS: tuple[type[LogFormat], ...] = (
    Atif,
    CodexRollout,
    CodexExec,
    Opencode,
    GeminiSession,
    GeminiStream,
    GeminiSummary,
    MiniSweAgent,
    QwenCode,
    Cursor,
    ClaudeCode,
)
_OPENING_LINES = 8


class LogReader:
    """Feed it a harness's output as it comes. It skips what it cannot use."""

    def __init__(self, flaws: Flaws | None = None) -> None:
        self._format: LogFormat | None = None
        self._flaws = flaws or Flaws()
        # Several harnesses open a stream alike. These lines wait for one that tells them apart.
        self._opening: deque[values.Record] = deque(maxlen=_OPENING_LINES)

    @property
    def recognised(self) -> bool:
        return self._format is not None

    def feed(self, line: str, number: int = 1) -> Iterator[LogEvent]:
        """Use up the events of one line before feeding the next."""
        value = values.parsed(line.lstrip("\ufeff"))
        if value is None and starts_like_json(line):
            self._flaws.damaged_line(number)
        return self.feed_json(value, line, number)

    def feed_json(self, value: Any, source: str = "", number: int = 1) -> Iterator[LogEvent]:
        """`value` was parsed from `source`, which starts on the line of that number."""
        for line in values.records(value if isinstance(value, list) else [value]):
            if self._format is None:
                self._format = next((kind() for kind in _FORMATS if kind.recognises(line)), None)
            if self._format is None and "session_id" in line:
                self._opening.append(line)
            elif self._format:
                while self._opening:
                    yield from self._format.read(self._opening.popleft())
                self._flaws.check_figures(self._format.figure_holders(line), source, number)
                yield from self._format.read(line)


def read_events(
    log: IO[bytes], name: str, limits: Limits = DEFAULT_LIMITS, flaws: Flaws | None = None
) -> Iterator[LogEvent]:
    """`log` must be seekable. At most one line, or one JSON document, is held at a time."""
    text = open_text(log, errors="replace")
    flaws = flaws or Flaws()
    reader = LogReader(flaws)
    try:
        source = _possible_document(text, limits.json_bytes)
        if (document := values.parsed(source)) is not None:
            yield from reader.feed_json(document, source)
        else:
            text.seek(0)
            for number, line in _lines(text, limits.json_bytes, flaws):
                yield from reader.feed(line, number)
    finally:
        # Detach the text wrapper, which would otherwise close the caller's file.
        if not log.closed:
            text.detach()
    if not reader.recognised:
        message = (
            "This is not a log of Claude Code, Codex, Cursor, Gemini CLI, mini-swe-agent, opencode "
            "or Qwen Code, nor an ATIF trajectory of up to "
            f"{size_in_words(limits.json_bytes)}. Save the harness's JSON output unchanged."
        )
        if len(source) < limits.json_bytes:
            message += _damage_in(source)
        raise InvalidInput.because("unreadable_log", message, name)


def _possible_document(text: IO[str], longest: int) -> str:
    """The file's text, if it may be one JSON document that spans lines."""
    first = next((line for _, line in _lines(text, longest, Flaws()) if line.strip()), "")
    if not first.lstrip().startswith(("{", "[")) or values.parsed(first) is not None:
        return ""
    text.seek(0)
    return text.read(longest)


def _damage_in(source: str) -> str:
    try:
        json.loads(source)
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and starts_like_json(source):
            return f" Line {error.lineno} is not valid JSON."
    return ""


def _lines(text: IO[str], longest: int, flaws: Flaws) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
        if len(line) <= longest:
            yield number, line
            continue
        if starts_like_json(line):
            flaws.long_line(number, longest)
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(longest)
