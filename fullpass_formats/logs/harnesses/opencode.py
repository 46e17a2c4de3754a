"""The output of `opencode run --format json`. It has no closing line, so steps are summed."""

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
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, record, text

# The last is what an error in the middle of a stream becomes.
_API_ERRORS = (
    *(
        "APIError",
        "ProviderAuthError",
        "ContextOverflowError",
        "ContentFilterError",
        "UnknownError",
    ),
)


class Opencode:
    def __init__(self) -> None:
        self._introduced = False
        self._in_step = False

    @staticmethod
    def recognises(line: Record) -> bool:
        kinds = ("step_start", "step_finish", "tool_use", "text", "error")
        return line.get("type") in kinds and "sessionID" in line

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        if line.get("type") == "step_finish":
            step = record(line.get("part"))
            yield from (step, step.get("tokens"), record(step.get("tokens")).get("cache"))

    def read(self, line: Record) -> Iterator[LogEvent]:
        if not self._introduced:
            self._introduced = True
            yield Session(harness="opencode", session_id=values.name(line.get("sessionID")))
        time = values.moment(line.get("timestamp"))
        yield from (replace(event, time=time) for event in self._events(line))

    def _events(self, line: Record) -> Iterator[LogEvent]:
        part = record(line.get("part"))
        match line.get("type"):
            case "step_start":
                self._in_step = True
                yield Turn()
            case "step_finish":
                if not self._in_step:
                    yield Turn()
                self._in_step = False
                yield _usage(part)
            case "text":
                yield Message("assistant", text(part.get("text")))
            case "tool_use":
                state = record(part.get("state"))
                call = tool_call(part.get("callID"), part.get("tool"), state.get("input"))
                output = text(state.get("output") or state.get("error"))
                yield call
                yield LoggedToolResult(call.id, output, state.get("status") == "error")
            case "error":
                error = record(line.get("error"))
                said, code = record(error.get("data")).get("message"), text(error.get("name"))
                yield Failure(text(said) or code, api=code in _API_ERRORS, code=code)


def _usage(step: Record) -> LoggedUsage:
    tokens = record(step.get("tokens"))
    cache = record(tokens.get("cache"))
    spent = values.tokens(
        tokens.get("input"),
        cache.get("read"),
        cache.get("write"),
        tokens.get("output"),
        includes_cache=False,
    )
    # Other harnesses count reasoning as output. Where this one does, its total shows it.
    reasoning, total = values.count(tokens.get("reasoning")) or 0, values.count(tokens.get("total"))
    uncached = spent.get("fresh_input", 0) + spent.get("output", 0)
    if "output" in spent and total not in (sum(spent.values()), uncached):
        spent["output"] += reasoning
    return LoggedUsage(spent | values.known(cost_usd=values.amount(step.get("cost"))))
