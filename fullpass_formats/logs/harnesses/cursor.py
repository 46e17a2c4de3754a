"""The JSON output of Cursor's command-line agent. Its lines resemble Claude Code's."""

from collections.abc import Iterator
from dataclasses import replace

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolResult,
    Message,
    Session,
    Totals,
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record


class Cursor:
    """A reply may be streamed as many messages, so only `model_call_id` can count turns."""

    def __init__(self) -> None:
        self._introduced = False
        self._call_id = ""
        # Whether text has come since the last tool call. The closing reply has no call id.
        self._replied = False

    @staticmethod
    def recognises(line: Record) -> bool:
        if "session_id" not in line:
            return False
        match line.get("type"):
            case "tool_call":
                return "call_id" in line and "tool_call" in line
            case "thinking":
                return "subtype" in line
            case "assistant":
                bare = record(line.get("message")).keys() == {"role", "content"}
                return bare and "parent_tool_use_id" not in line
            case "result":
                return "duration_ms" in line and not line.keys() & {"num_turns", "total_cost_usd"}
        return False

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        if line.get("type") == "result":
            yield from (line, line.get("usage"))

    def read(self, line: Record) -> Iterator[LogEvent]:
        if not self._introduced:
            self._introduced = True
            yield Session(
                harness="Cursor",
                model=name(line.get("model")),
                session_id=name(line.get("session_id")),
                working_folder=values.text(line.get("cwd")),
            )
        time = values.moment(line.get("timestamp_ms"))
        yield from (replace(event, time=time) for event in self._events(line))

    def _events(self, line: Record) -> Iterator[LogEvent]:
        call_id = name(line.get("model_call_id"))
        if call_id and call_id != self._call_id and line.get("subtype") != "completed":
            self._call_id = call_id
            yield Turn()
        said = values.prose(record(line.get("message")).get("content"))
        match line.get("type"):
            case "user" if said:
                yield Message("user", said)
            case "assistant" if said:
                self._replied = not call_id
                yield Message("assistant", said)
            case "tool_call":
                self._replied = False
                yield from _tool(line)
            case "result":
                if self._replied and self._call_id:
                    yield Turn()
                self._replied = False
                yield from _result(line)


def _tool(line: Record) -> Iterator[LogEvent]:
    for key, call in record(line.get("tool_call")).items():
        if not isinstance(call, dict):
            continue
        if line.get("subtype") == "started":
            tool = call.get("name") or key.removesuffix("ToolCall")
            yield tool_call(line.get("call_id"), tool, call.get("args") or call.get("arguments"))
        elif result := record(call.get("result")):
            output = values.as_text(result.get("success", result))
            yield LoggedToolResult(name(line.get("call_id")), output, "success" not in result)


def _result(line: Record) -> Iterator[LogEvent]:
    if line.get("is_error"):
        yield Failure(values.text(line.get("result") or line.get("subtype")))
    usage = record(line.get("usage"))
    tokens = values.tokens(
        usage.get("inputTokens"),
        usage.get("cacheReadTokens"),
        usage.get("cacheWriteTokens"),
        usage.get("outputTokens"),
        includes_cache=False,
    )
    cost = values.amount(usage.get("totalCost", usage.get("cost")))
    seconds = values.seconds(line.get("duration_ms"))
    yield Totals(tokens | values.known(cost_usd=cost, seconds=seconds), with_sub_agents=True)
