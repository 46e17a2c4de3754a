"""Claude Code's session files and stream-json, and Qwen Code's stream, which has their shape."""

from collections.abc import Iterator
from dataclasses import replace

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
from fullpass_formats.logs.values import Record, name, record

# The lines of one message are close together, so older messages can be forgotten.
_MESSAGES_REMEMBERED = 10_000
_OWN_KEYS = ("sessionId", "slash_commands", "modelUsage")
_API_ERROR = "[API Error"


class ClaudeCode:
    harness = "Claude Code"
    version_key = "claude_code_version"
    input_includes_cache = False
    totals_include_sub_agents = False

    def __init__(self) -> None:
        self._counted: dict[str, dict[str, float]] = {}
        self._cost = values.RunningTotal()
        self._model_usage = values.RunningTotal()
        self._counted_session = ""
        self._session = Session()
        self._replying: set[bool] = set()
        self._is_named = False

    @classmethod
    def recognises(cls, line: Record) -> bool:
        """Cursor's lines have the same types, but no message of its has an id or a usage."""
        if line.get("type") in ("user", "assistant"):
            message = record(line.get("message"))
            marks = line.keys() & {"sessionId", "parent_tool_use_id"} or "usage" in message
            return "content" in message and bool(
                marks or ("session_id" in line and "id" in message)
            )
        return cls.version_key in line or (line.get("type") == "result" and "num_turns" in line)

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield record(line.get("message")).get("usage")
        if line.get("type") == "result":
            yield from (line, line.get("usage"), *record(line.get("modelUsage")).values())

    def read(self, line: Record) -> Iterator[LogEvent]:
        # A forked session starts with a copy of its parent's lines.
        if line.get("forkedFrom"):
            return
        # Other harnesses imitate the stream, but not these keys.
        self._is_named |= bool(line.keys() & {self.version_key, *_OWN_KEYS})
        time = values.moment(line.get("timestamp"))
        delegated = bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
        session = Session(
            harness=self.harness if self._is_named else "",
            harness_version=name(line.get(self.version_key) or line.get("version")),
            model=self._model(line),
            session_id=name(line.get("sessionId") or line.get("session_id")),
            working_folder=values.text(line.get("cwd")),
        )
        if session != self._session and not delegated:
            # A task's steps are sessions of their own, and each counts from nothing.
            if session.session_id not in ("", self._counted_session):
                self._cost, self._model_usage = values.RunningTotal(), values.RunningTotal()
                self._counted_session = session.session_id
            self._session = session
            yield session
        for event in self._events(line, delegated):
            yield replace(event, time=time, delegated=delegated)

    def _events(self, line: Record, delegated: bool) -> Iterator[LogEvent]:
        message = record(line.get("message"))
        if line.get("type") in ("user", "result"):
            self._replying.discard(delegated)
        match line.get("type"):
            case "assistant" if line.get("isApiErrorMessage") or line.get("error"):
                code = _error_code(
                    line.get("error"), line.get("api_error"), message.get("stop_reason")
                )
                yield Failure(values.prose(message.get("content")), api=True, code=code)
            # Qwen Code writes the API's errors as if the model had said them.
            case "assistant" if (said := values.prose(message.get("content"))).startswith(
                _API_ERROR
            ):
                yield Failure(said, api=True)
            # The harness writes some messages itself, with no call to a model.
            case "assistant" if message and message.get("model") != "<synthetic>":
                yield from self._spending(message, delegated)
                yield from _assistant_content(message)
            case "user":
                yield from _user_content(line, message)
            case "result":
                yield from self._result(line)

    def _spending(self, message: Record, delegated: bool) -> Iterator[LogEvent]:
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
            yield LoggedUsage(added, in_totals=self.totals_include_sub_agents or not delegated)

    def _starts_turn(self, message_id: str, delegated: bool) -> bool:
        """With no id, the messages between two of the user's are one reply."""
        continues = delegated in self._replying
        self._replying.add(delegated)
        return message_id not in self._counted if message_id else not continues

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

    def _result(self, line: Record) -> Iterator[LogEvent]:
        if line.get("is_error"):
            said = values.text(record(line.get("error")).get("message") or line.get("result"))
            reason = line.get("terminal_reason")
            api = reason == "api_error" or bool(line.get("api_error_status")) or _API_ERROR in said
            code = _error_code(reason, line.get("api_error"), line.get("stop_reason"))
            yield Failure(said or values.text(line.get("subtype")), api=api, code=code)
        cost = self._cost.growth(values.known(cost_usd=values.amount(line.get("total_cost_usd"))))
        seconds = values.known(seconds=values.seconds(line.get("duration_ms")))
        # `usage` is the main agent's alone. Like the cost, `modelUsage` is the whole session's.
        by_model = self._model_usage.growth(_all_models_tokens(record(line.get("modelUsage"))))
        tokens = by_model or self._tokens(line)
        # After a crash the line is filled with zeros.
        spent = (tokens if any(tokens.values()) else {}) | cost | seconds
        yield Totals(spent, with_sub_agents=bool(by_model) or self.totals_include_sub_agents)


class QwenCode(ClaudeCode):
    harness = "Qwen Code"
    version_key = "qwen_code_version"
    input_includes_cache = True
    totals_include_sub_agents = True

    @classmethod
    def recognises(cls, line: Record) -> bool:
        return cls.version_key in line

    def _starts_turn(self, message_id: str, delegated: bool) -> bool:
        """One reply comes as several messages, each with an id of its own."""
        return super()._starts_turn("", delegated)

    def _model(self, holder: Record) -> str:
        # "coder-model" means whichever model the service picks.
        return "" if holder.get("model") == "coder-model" else super()._model(holder)


def _all_models_tokens(by_model: Record) -> dict[str, float]:
    total: dict[str, float] = {}
    for usage in map(record, by_model.values()):
        tokens = values.tokens(
            usage.get("inputTokens"),
            usage.get("cacheReadInputTokens"),
            usage.get("cacheCreationInputTokens"),
            usage.get("outputTokens"),
            includes_cache=False,
        )
        total |= {key: total.get(key, 0) + figure for key, figure in tokens.items()}
    return total


def _error_code(*names: object) -> str:
    return " ".join(filter(None, map(name, names)))


def _assistant_content(message: Record) -> Iterator[LogEvent]:
    if said := values.prose(message.get("content")):
        yield Message("assistant", said)
    for block in values.records(message.get("content")):
        if block.get("type") in ("tool_use", "server_tool_use"):
            yield tool_call(block.get("id"), block.get("name"), block.get("input"))


def _user_content(line: Record, message: Record) -> Iterator[LogEvent]:
    for block in values.records(message.get("content")):
        if block.get("type") == "tool_result":
            output = values.prose(block.get("content"))
            yield LoggedToolResult(
                name(block.get("tool_use_id")), output, bool(block.get("is_error"))
            )
    by_harness = line.get("isMeta") or line.get("isCompactSummary") or line.get("isSynthetic")
    if (said := values.prose(message.get("content"))) and not by_harness:
        yield Message("user", said)
