"""Recognise a log by its content, and turn it into events, a line or a file at a time."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, Any, Protocol

from grading.limits import DEFAULT_LIMITS, Limits, size_in_words
from grading.logs import values
from grading.logs.atif import Atif
from grading.logs.claude_code import ClaudeCode, QwenCode
from grading.logs.codex import CodexExec, CodexRollout
from grading.logs.events import Event
from grading.logs.opencode import Opencode
from grading.problems import InvalidInput


class Format(Protocol):
    @staticmethod
    def recognises(line: values.Record) -> bool: ...

    def read(self, line: values.Record) -> Iterator[Event]: ...


# Qwen Code comes before Claude Code, from which only its first line tells it apart.
_FORMATS: tuple[type[Format], ...] = (Atif, CodexRollout, CodexExec, Opencode, QwenCode, ClaudeCode)


class LogReader:
    """Feed it a harness's output as it comes. It passes over what it cannot use."""

    def __init__(self) -> None:
        self._format: Format | None = None

    @property
    def recognised(self) -> bool:
        return self._format is not None

    def feed(self, line: str) -> Iterator[Event]:
        """Use up the events of one line before feeding the next."""
        return self.feed_json(values.parsed(line.lstrip("\ufeff")))

    def feed_json(self, value: Any) -> Iterator[Event]:
        for line in values.records(value if isinstance(value, list) else [value]):
            if self._format is None:
                self._format = next((kind() for kind in _FORMATS if kind.recognises(line)), None)
            if self._format:
                yield from self._format.read(line)


def read_events(log: IO[bytes], name: str, limits: Limits = DEFAULT_LIMITS) -> Iterator[Event]:
    """`log` must be seekable. At most one line, or one JSON document, is held at a time."""
    utf16 = log.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    log.seek(0)
    text = io.TextIOWrapper(log, "utf-16" if utf16 else "utf-8-sig", errors="replace")
    reader = LogReader()
    try:
        if (document := _document(text, limits.json_bytes)) is not None:
            yield from reader.feed_json(document)
        else:
            text.seek(0)
            for line in _lines(text, limits.json_bytes):
                yield from reader.feed(line)
    finally:
        # Or the wrapper would close its caller's file.
        if not log.closed:
            text.detach()
    if not reader.recognised:
        message = (
            "This is not a log of Claude Code, Codex, opencode or Qwen Code, nor an ATIF "
            f"trajectory of up to {size_in_words(limits.json_bytes)}. Save the harness's JSON "
            "output unchanged."
        )
        raise InvalidInput.because("unreadable_log", message, name)


def _document(text: IO[str], longest: int) -> Any:
    """The file's value, if it is one JSON document that spans lines."""
    first = next((line for line in _lines(text, longest) if line.strip()), "")
    if not first.lstrip().startswith(("{", "[")) or values.parsed(first) is not None:
        return None
    return values.parsed(first + text.read(longest - len(first)))


def _lines(text: IO[str], longest: int) -> Iterator[str]:
    while line := text.readline(longest + 1):
        if len(line) <= longest:
            yield line
            continue
        while line and not line.endswith("\n"):
            line = text.readline(longest)
