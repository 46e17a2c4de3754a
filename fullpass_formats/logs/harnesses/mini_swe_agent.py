"""mini-swe-agent's trajectories: a document with `info` and `messages`, or the messages alone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    LogEvent,
    LoggedToolResult,
    LoggedUsage,
    Message,
    Session,
    Totals,
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, records

HARNESS = "mini-swe-agent"
# Its prompts tell the model to use these words, and no other harness's do.
_OWN_WORDS = re.compile(
    "mswea_bash_command|COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT"
)
_COMMAND = re.compile(r"```(?:mswea_bash_command|bash)[ \t]*\n((?:(?!```).)*+)```", re.DOTALL)


class MiniSweAgent:
    def __init__(self) -> None:
        self._turns = 0
        self._introduced = False

    @staticmethod
    def recognises(line: Record) -> bool:
        if "type" not in line and line.get("role") in ("system", "user"):
            return bool(_OWN_WORDS.search(values.prose(line.get("content"))))
        named = name(line.get("trajectory_format")).startswith(HARNESS)
        return named or "mini_version" in record(line.get("info"))

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield record(line.get("info")).get("model_stats")
        for message in records(line.get("messages")) or [line]:
            yield from (message.get("extra"), _response(message).get("usage"))

    def read(self, line: Record) -> Iterator[LogEvent]:
        info = record(line.get("info"))
        model = name(record(record(info.get("config")).get("model")).get("model_name"))
        if not self._introduced:
            self._introduced = True
            yield Session(HARNESS, name(info.get("mini_version")), model)
        for message in records(line.get("messages")) or [line]:
            time = _time(message)
            yield from (replace(event, time=time) for event in self._events(message))
        stats = record(info.get("model_stats"))
        # A reply that could not be parsed was a call too, but may have left no message.
        if (unlisted := (values.count(stats.get("api_calls")) or 0) - self._turns) > 0:
            yield Turn(calls=unlisted)
        if cost := values.amount(stats.get("instance_cost")):
            yield Totals({"cost_usd": cost})

    def _events(self, message: Record) -> Iterator[LogEvent]:
        extra, said = record(message.get("extra")), values.prose(message.get("content"))
        is_reply = message.get("role") == "assistant" or message.get("object") == "response"
        if is_reply or "response" in extra:
            self._turns += 1
            yield Turn()
            cost = values.known(cost_usd=values.amount(extra.get("cost")))
            yield LoggedUsage(_tokens(record(_response(message).get("usage"))) | cost)
        if is_reply:
            parts = (values.prose(item.get("content")) for item in records(message.get("output")))
            if said := said or "\n".join(filter(None, parts)):
                yield Message("assistant", said)
            yield from _calls(message, said)
        elif message.get("role") == "user" and not self._turns:
            yield Message("user", said)
        elif self._turns and message.get("role") != "exit":
            call_id = name(message.get("tool_call_id") or message.get("call_id"))
            yield LoggedToolResult(call_id, said or values.prose(message.get("output")))


def _response(message: Record) -> Record:
    return record(record(message.get("extra")).get("response")) or message


def _time(message: Record) -> datetime | None:
    seconds = values.amount(record(message.get("extra")).get("timestamp", message.get("timestamp")))
    return values.moment(1000 * seconds) if seconds else None


def _calls(message: Record, said: str) -> Iterator[LogEvent]:
    if actions := records(record(message.get("extra")).get("actions")):
        for action in actions:
            yield tool_call(action.get("tool_call_id"), "bash", {"command": action.get("command")})
    elif calls := records(message.get("tool_calls")):
        for call in calls:
            function = record(call.get("function"))
            yield tool_call(call.get("id"), function.get("name"), function.get("arguments"))
    # The harness runs a reply's command only if there is exactly one.
    elif len(commands := _COMMAND.findall(said)) == 1:
        yield tool_call("", "bash", {"command": commands[0].strip()})


def _tokens(usage: Record) -> dict[str, float]:
    """As LiteLLM gives them for Chat Completions, or as the Responses API does."""
    details = record(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    return values.tokens(
        usage.get("prompt_tokens", usage.get("input_tokens")),
        details.get("cached_tokens") or usage.get("cache_read_input_tokens"),
        usage.get("cache_creation_input_tokens"),
        usage.get("completion_tokens", usage.get("output_tokens")),
        includes_cache=True,
    )
