"""Gemini CLI's saved sessions, and its output with `--output-format stream-json` or `json`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolResult,
    LoggedUsage,
    Message,
    Session,
    Totals,
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, records, text

HARNESS = "Gemini CLI"
_IDS_REMEMBERED = 10_000


class GeminiSession:
    """One document, or JSON Lines in which a message is written again each time that it grows."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], None] = {}

    @staticmethod
    def recognises(line: Record) -> bool:
        if line.get("type") == "gemini":
            return "id" in line
        # Qwen Code once saved the same document, with replies of the type "qwen".
        is_qwens = any(message.get("type") == "qwen" for message in _messages(line))
        return "sessionId" in line and "projectHash" in line and not is_qwens

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield from (message.get("tokens") for message in _messages(line))

    def read(self, line: Record) -> Iterator[LogEvent]:
        if "sessionId" in line or not self._seen:
            yield Session(harness=HARNESS, session_id=name(line.get("sessionId")))
        for message in _messages(line):
            time = values.moment(message.get("timestamp"))
            yield from (replace(event, time=time) for event in self._events(message))

    def _events(self, message: Record) -> Iterator[LogEvent]:
        message_id, said = name(message.get("id")), values.prose(message.get("content"))
        match message.get("type"):
            case "user" if said and self._is_new(message_id):
                yield Message("user", said)
            case "error" if self._is_new(message_id):
                yield Failure(said)
            case "gemini":
                if self._is_new(message_id):
                    yield Turn(name(message.get("model")))
                if said and self._is_new(message_id, "text"):
                    yield Message("assistant", said)
                if message.get("tokens") and self._is_new(message_id, "tokens"):
                    yield LoggedUsage(_spent(record(message.get("tokens")), "input", "output"))
                for number, call in enumerate(records(message.get("toolCalls"))):
                    if self._is_new(message_id, name(call.get("id")) or str(number)):
                        yield from _saved_call(call)

    def _is_new(self, message_id: str, part: str = "") -> bool:
        if message_id and (message_id, part) in self._seen:
            return False
        self._seen[message_id, part] = None
        if len(self._seen) > _IDS_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return True


class GeminiStream:
    """All of a reply's tool calls come before their results, so a result ends a turn."""

    def __init__(self) -> None:
        self._replying = False

    @staticmethod
    def recognises(line: Record) -> bool:
        if line.get("type") == "init":
            return line.keys() >= {"timestamp", "session_id", "model"}
        return line.get("type") == "tool_use" and line.keys() >= {"tool_name", "tool_id"}

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield line.get("stats")

    def read(self, line: Record) -> Iterator[LogEvent]:
        time = values.moment(line.get("timestamp"))
        yield from (replace(event, time=time) for event in self._events(line))

    def _events(self, line: Record) -> Iterator[LogEvent]:
        kind, failure = line.get("type"), text(record(line.get("error")).get("message"))
        by_model = kind == "tool_use" or (kind == "message" and line.get("role") == "assistant")
        if by_model and not self._replying:
            yield Turn()
        if kind != "error":
            self._replying = by_model
        match kind:
            case "init":
                model, session_id = name(line.get("model")), name(line.get("session_id"))
                # An "auto" model means whichever one the harness picks.
                model = "" if model.startswith("auto") else model
                yield Session(harness=HARNESS, model=model, session_id=session_id)
            case "message":
                yield Message("assistant" if by_model else "user", text(line.get("content")))
            case "tool_use":
                yield tool_call(line.get("tool_id"), line.get("tool_name"), line.get("parameters"))
            case "tool_result":
                output = text(line.get("output")) or failure
                yield LoggedToolResult(
                    name(line.get("tool_id")), output, line.get("status") == "error"
                )
            case "error" if line.get("severity") != "warning":
                yield Failure(text(line.get("message")))
            case "result":
                if line.get("status") == "error":
                    yield Failure(failure)
                stats = record(line.get("stats"))
                spent = _spent(stats, "input_tokens", "output_tokens")
                seconds = values.known(seconds=values.seconds(stats.get("duration_ms")))
                yield Totals(spent | seconds, with_sub_agents=True)


class GeminiSummary:
    """The one object of `--output-format json`. Its requests include helpers', so are no turns."""

    @staticmethod
    def recognises(line: Record) -> bool:
        return "type" not in line and any("api" in model for model in _models(line).values())

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield from (model.get("tokens") for model in _models(line).values())

    def read(self, line: Record) -> Iterator[LogEvent]:
        by_model = {
            name(model): _spent(record(figures.get("tokens")), "prompt", "candidates")
            for model, figures in _models(line).items()
        }
        main = max(by_model, key=lambda model: sum(by_model[model].values()), default="")
        yield Session(harness=HARNESS, model=main, session_id=name(line.get("session_id")))
        if said := text(line.get("response")):
            yield Message("assistant", said)
        if failure := text(record(line.get("error")).get("message")):
            yield Failure(failure)
        total: Counter[str] = Counter()
        for spent in by_model.values():
            total.update(spent)
        yield Totals(total, with_sub_agents=True)


def _models(line: Record) -> dict[str, Record]:
    models = record(record(line.get("stats")).get("models"))
    return {model: record(figures) for model, figures in models.items()}


def _messages(line: Record) -> list[Record]:
    return records(line.get("messages") or record(line.get("$set")).get("messages")) or [line]


def _saved_call(call: Record) -> Iterator[LogEvent]:
    made = tool_call(call.get("id"), call.get("name"), call.get("args"))
    yield made
    for part in records(call.get("result")):
        reply = record(record(part.get("functionResponse")).get("response"))
        if output := text(reply.get("output") or reply.get("error")):
            yield LoggedToolResult(made.id, output, call.get("status") == "error")


def _spent(tokens: Record, input_key: str, output_key: str) -> dict[str, float]:
    """Gemini counts thoughts apart from output. Where they are not given, the total has them."""
    given: Any = tokens.get(input_key)
    spent = values.tokens(
        given, tokens.get("cached"), None, tokens.get(output_key), includes_cache=True
    )
    if "output" in spent:
        thoughts = values.count(tokens.get("thoughts"))
        if thoughts is None and values.count(given) is not None:
            total = values.count(tokens.get("total_tokens")) or 0
            thoughts = max(0, total - int(sum(spent.values())))
        spent["output"] += thoughts or 0
    return spent
