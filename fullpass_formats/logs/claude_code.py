"""Claude Code's session files and stream-json, and Qwen Code's stream, which has their shape."""

from collections.abc import Iterator
from dataclasses import replace

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    Event,
    Failure,
    Message,
    Session,
    ToolResult,
    Totals,
    Turn,
    Usage,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record

# The lines of one message stand close together, so older messages can be forgotten.
_MESSAGES_REMEMBERED = 10_000


class ClaudeCode:
    harness = "Claude Code"
    version_key = "claude_code_version"
    input_includes_cache = False
    totals_include_sub_agents = False

    def __init__(self) -> None:
        self._counted: dict[str, dict[str, float]] = {}
        self._cost = values.RunningTotal()
        self._session = Session()

    @classmethod
    def recognises(cls, line: Record) -> bool:
        if line.get("type") in ("user", "assistant"):
            in_session = "sessionId" in line or "session_id" in line
            message = record(line.get("message"))
            return "content" in message and (in_session or "usage" in message)
        return cls.version_key in line or (line.get("type") == "result" and "num_turns" in line)

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield record(line.get("message")).get("usage")
        if line.get("type") == "result":
            yield from (line, line.get("usage"))

    def read(self, line: Record) -> Iterator[Event]:
        time = values.moment(line.get("timestamp"))
        delegated = bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
        session = Session(
            harness=self.harness,
            harness_version=name(line.get(self.version_key) or line.get("version")),
            model=self._model(line),
            session_id=name(line.get("sessionId") or line.get("session_id")),
            working_folder=values.text(line.get("cwd")),
        )
        if session != self._session and not delegated:
            self._session = session
            yield session
        for event in self._events(line, delegated):
            yield replace(event, time=time, delegated=delegated)

    def _events(self, line: Record, delegated: bool) -> Iterator[Event]:
        message = record(line.get("message"))
        match line.get("type"):
            case "assistant" if line.get("isApiErrorMessage") or line.get("error"):
                yield Failure(values.prose(message.get("content")))
            # The harness writes some messages itself, with no call to a model.
            case "assistant" if message and message.get("model") != "<synthetic>":
                yield from self._spending(message, delegated)
                yield from _assistant_content(message)
            case "user":
                yield from _user_content(line, message)
            case "result":
                yield from self._result(line)

    def _spending(self, message: Record, delegated: bool) -> Iterator[Event]:
        """Each line of a message repeats its usage, as far as that was known by then."""
        message_id = name(message.get("id"))
        if self._starts_turn(message_id, delegated):
            yield Turn(self._model(message))
        counted = self._counted.setdefault(message_id, {}) if message_id else {}
        if len(self._counted) > _MESSAGES_REMEMBERED:
            del self._counted[next(iter(self._counted))]
        added = {}
        for key, figure in self._tokens(message).items():
            if key not in counted or figure > counted[key]:
                added[key], counted[key] = figure - counted.get(key, 0), figure
        if added:
            yield Usage(added, in_totals=self.totals_include_sub_agents or not delegated)

    def _starts_turn(self, message_id: str, delegated: bool) -> bool:
        return message_id not in self._counted

    def _model(self, holder: Record) -> str:
        return name(holder.get("model"))

    def _tokens(self, holder: Record) -> dict[str, float]:
        usage = record(holder.get("usage"))
        return values.tokens(
            usage.get("input_tokens"),
            usage.get("cache_read_input_tokens"),
            usage.get("cache_creation_input_tokens"),
            usage.get("output_tokens"),
            includes_cache=self.input_includes_cache,
        )

    def _result(self, line: Record) -> Iterator[Event]:
        if line.get("is_error"):
            said = record(line.get("error")).get("message") or line.get("result")
            yield Failure(values.text(said or line.get("subtype")))
        cost = self._cost.growth(values.known(cost_usd=values.amount(line.get("total_cost_usd"))))
        milliseconds = values.amount(line.get("duration_ms"))
        seconds = {"seconds": milliseconds / 1000} if milliseconds else {}
        tokens = self._tokens(line)
        # After a crash the line is filled with zeros.
        yield Totals((tokens if any(tokens.values()) else {}) | cost | seconds)


class QwenCode(ClaudeCode):
    harness = "Qwen Code"
    version_key = "qwen_code_version"
    input_includes_cache = True
    totals_include_sub_agents = True

    def __init__(self) -> None:
        super().__init__()
        self._replying: set[bool] = set()

    @classmethod
    def recognises(cls, line: Record) -> bool:
        return cls.version_key in line

    def _events(self, line: Record, delegated: bool) -> Iterator[Event]:
        if line.get("type") in ("user", "result"):
            self._replying.discard(delegated)
        yield from super()._events(line, delegated)

    def _starts_turn(self, message_id: str, delegated: bool) -> bool:
        """One reply comes as several messages, each with an id of its own."""
        starts = delegated not in self._replying
        self._replying.add(delegated)
        return starts

    def _model(self, holder: Record) -> str:
        # This stands for whichever model the service picks.
        return "" if holder.get("model") == "coder-model" else super()._model(holder)


def _assistant_content(message: Record) -> Iterator[Event]:
    if said := values.prose(message.get("content")):
        yield Message("assistant", said)
    for block in values.records(message.get("content")):
        if block.get("type") in ("tool_use", "server_tool_use"):
            yield tool_call(block.get("id"), block.get("name"), block.get("input"))


def _user_content(line: Record, message: Record) -> Iterator[Event]:
    for block in values.records(message.get("content")):
        if block.get("type") == "tool_result":
            output = values.prose(block.get("content"))
            yield ToolResult(name(block.get("tool_use_id")), output, bool(block.get("is_error")))
    by_harness = line.get("isMeta") or line.get("isCompactSummary") or line.get("isSynthetic")
    if (said := values.prose(message.get("content"))) and not by_harness:
        yield Message("user", said)
