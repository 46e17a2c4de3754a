"""Codex's two unrelated formats: session rollouts, and the output of `codex exec --json`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fullpass_formats.logs import values
from fullpass_formats.logs.events import Event, Failure, Message, Session, ToolResult, Turn, Usage
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, text

HARNESS = "Codex"


class CodexRollout:
    def __init__(self) -> None:
        self._total = values.RunningTotal()
        self._model = ""
        # Whether the model call in progress has been counted.
        self._counted = False

    @staticmethod
    def recognises(line: Record) -> bool:
        kinds = ("session_meta", "turn_context", "event_msg", "response_item")
        return line.get("type") in kinds and "payload" in line

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield record(record(line.get("payload")).get("info")).get("total_token_usage")

    def read(self, line: Record) -> Iterator[Event]:
        payload, time = record(line.get("payload")), values.moment(line.get("timestamp"))
        match line.get("type"):
            case "session_meta":
                yield Session(
                    harness=HARNESS,
                    harness_version=name(payload.get("cli_version")),
                    session_id=name(payload.get("id")),
                    working_folder=text(payload.get("cwd")),
                    git_commit=name(record(payload.get("git")).get("commit_hash")),
                )
            case "turn_context":
                self._model = name(payload.get("model"))
                yield Session(harness=HARNESS, model=self._model)
            case "event_msg":
                yield from (replace(event, time=time) for event in self._notice(payload))
            case "response_item":
                yield from (replace(event, time=time) for event in self._item(payload))

    def _notice(self, payload: Record) -> Iterator[Event]:
        match payload.get("type"):
            # Response items in the user's role also hold the harness's own instructions.
            case "user_message":
                self._counted = False
                yield Message("user", text(payload.get("message")))
            case "error" | "stream_error" | "turn_aborted":
                yield Failure(text(payload.get("message") or payload.get("reason")))
            case "token_count":
                total = _tokens(record(payload.get("info")).get("total_token_usage"))
                # The same total is sent again when only the rate limits have changed.
                if any((added := self._total.growth(total)).values()):
                    yield from self._turn()
                    self._counted = False
                    yield Usage(added)

    def _item(self, item: Record) -> Iterator[Event]:
        match item.get("type"):
            case "message" if item.get("role") == "assistant":
                yield from self._turn()
                yield Message("assistant", values.prose(item.get("content")))
            case "function_call" | "custom_tool_call":
                yield from self._turn()
                arguments = item.get("arguments") or item.get("input")
                yield tool_call(item.get("call_id"), item.get("name"), arguments)
            case "local_shell_call" | "web_search_call" as kind:
                yield from self._turn()
                yield tool_call(item.get("call_id"), kind.removesuffix("_call"), item.get("action"))
            case "function_call_output" | "custom_tool_call_output":
                yield ToolResult(name(item.get("call_id")), values.prose(item.get("output")))

    def _turn(self) -> Iterator[Event]:
        if not self._counted:
            self._counted = True
            yield Turn(self._model)


class CodexExec:
    """Its "turn" is a whole prompt. It does not show model calls, times or the model."""

    def __init__(self) -> None:
        self._total = values.RunningTotal()

    @staticmethod
    def recognises(line: Record) -> bool:
        return line.get("type") in ("thread.started", "turn.started", "item.completed")

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield line.get("usage")

    def read(self, line: Record) -> Iterator[Event]:
        match line.get("type"):
            case "thread.started":
                yield Session(harness=HARNESS, session_id=name(line.get("thread_id")))
            case "turn.completed":
                yield Usage(self._total.growth(_tokens(line.get("usage"))))
            case "turn.failed" | "error":
                yield Failure(text(line.get("message") or record(line.get("error")).get("message")))
            case "item.completed":
                yield from _completed(record(line.get("item")))


def _completed(item: Record) -> Iterator[Event]:
    match item.get("type"):
        case "agent_message":
            yield Message("assistant", text(item.get("text")))
        case "error":
            yield Failure(text(item.get("message")))
        case "command_execution" | "file_change" | "web_search" | "mcp_tool_call" as kind:
            given = {key: item[key] for key in ("command", "changes", "query") if key in item}
            call = tool_call(item.get("id"), item.get("tool", kind), item.get("arguments", given))
            output = item.get("aggregated_output") or record(item.get("result")).get("content")
            yield call
            yield ToolResult(call.id, values.prose(output), item.get("status") == "failed")


def _tokens(reported: Any) -> dict[str, float]:
    usage = record(reported)
    return values.tokens(
        usage.get("input_tokens"),
        usage.get("cached_input_tokens"),
        None,
        usage.get("output_tokens"),
        includes_cache=True,
    )
