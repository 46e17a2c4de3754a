"""Codex's two unrelated formats: session rollouts, and the output of `codex exec --json`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolCall,
    LoggedToolResult,
    LoggedUsage,
    Message,
    Session,
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, text

HARNESS = "Codex"
# With gpt-6, Codex has one tool, which runs a script that calls the others. Their ids start so.
_SCRIPT, _CALLED_BY_SCRIPT = "exec", "exec-"
_UUID_7 = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-7")
_ITEM_TOOLS = {
    "CommandExecution": "exec_command",
    "FileChange": "apply_patch",
    "ImageView": "view_image",
    "WebSearch": "web_search",
    "patch_apply_end": "apply_patch",
    "exec_command_end": "exec_command",
}


class CodexRollout:
    def __init__(self) -> None:
        self._total = values.RunningTotal()
        self._model = ""
        self._has_start = False
        # Whether the model call in progress has been counted.
        self._counted = False
        # Some forks begin with a copy of the parent's turns, which is skipped.
        self._fork_id, self._in_copy = "", False
        # The last prompt and the kind of line that gave it, until the model answers.
        self._prompt = ("", "")
        # A script counts as a call only if it turns out to have made none of its own.
        self._script: LoggedToolCall | None = None
        self._script_id = ""

    @staticmethod
    def recognises(line: Record) -> bool:
        kinds = ("session_meta", "turn_context", "event_msg", "response_item")
        return line.get("type") in kinds and "payload" in line

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        yield record(record(line.get("payload")).get("info")).get("total_token_usage")

    def read(self, line: Record) -> Iterator[LogEvent]:
        payload, time = record(line.get("payload")), values.moment(line.get("timestamp"))
        if self._is_copied(payload):
            self._total.growth(_tokens(record(payload.get("info")).get("total_token_usage")))
            return
        match line.get("type"):
            case "session_meta":
                self._has_start = True
                if not self._fork_id and (
                    payload.get("forked_from_id") or payload.get("history_base")
                ):
                    self._fork_id = name(payload.get("id")) or "unknown"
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

    def _is_copied(self, payload: Record) -> bool:
        """Ids begin with their time, so a turn whose id sorts before the fork's is the parent's."""
        turn_id = name(payload.get("turn_id"))
        if _UUID_7.match(self._fork_id) and _UUID_7.match(turn_id):
            self._in_copy = turn_id < self._fork_id
        return self._in_copy

    def _notice(self, payload: Record) -> Iterator[LogEvent]:
        item = record(payload.get("item"))
        match kind := name(payload.get("type")):
            # Response items in the user's role also hold the harness's own instructions.
            case "user_message":
                yield from self._user_turn(kind, text(payload.get("message")))
            case "item_completed" if item.get("type") == "UserMessage":
                yield from self._user_turn(kind, values.prose(item.get("content")))
            case "item_completed":
                yield from self._call_of_script(name(item.get("id")), item)
            case "patch_apply_end" | "exec_command_end":
                yield from self._call_of_script(name(payload.get("call_id")), payload)
            case "error" | "stream_error":
                yield _api_failure(payload)
            case "task_complete" if error := record(payload.get("error")):
                yield _api_failure(error)
            case "turn_aborted":
                yield Failure(text(payload.get("reason")))
            case "token_count":
                yield from self._spending(record(payload.get("info")))

    def _user_turn(self, kind: str, said: str) -> Iterator[LogEvent]:
        """Some versions write a prompt in both forms."""
        earlier_kind, earlier = self._prompt
        if earlier == said and earlier_kind not in ("", kind):
            return
        self._prompt, self._counted = (kind, said), False
        yield Message("user", said)

    def _spending(self, info: Record) -> Iterator[LogEvent]:
        added = self._total.growth(_tokens(info.get("total_token_usage")))
        # A fork's totals start from its parent's, and those of a later turn from the turn before.
        if (
            (self._fork_id or not self._has_start)
            and any(added.values())
            and "last_token_usage" in info
        ):
            added = _tokens(info["last_token_usage"])
        # The same total is sent again when only the rate limits have changed.
        if any(added.values()):
            yield from self._turn()
            self._counted = False
            yield LoggedUsage(added)

    def _call_of_script(self, call_id: str, item: Record) -> Iterator[LogEvent]:
        """A call that the model made directly has a response item, and is counted there."""
        if not call_id.startswith(_CALLED_BY_SCRIPT):
            return
        self._script = None
        kind = name(item.get("type"))
        given = {key: item[key] for key in ("command", "changes", "path", "query") if key in item}
        tool = _ITEM_TOOLS.get(kind) or item.get("tool", kind)
        yield tool_call(call_id, tool, item.get("arguments", given))
        failed = item.get("status") in ("failed", "declined") or item.get("success") is False
        output = item.get("aggregated_output") or item.get("stdout") or item.get("stderr")
        yield LoggedToolResult(call_id, text(output), failed)

    def _item(self, item: Record) -> Iterator[LogEvent]:
        match item.get("type"):
            case "message" if item.get("role") == "assistant":
                yield from self._turn()
                yield Message("assistant", values.prose(item.get("content")))
            case "custom_tool_call" if item.get("name") == _SCRIPT:
                yield from self._turn()
                yield from self._unreported_script()
                source = text(item.get("input"))
                tool = "apply_patch" if "tools.apply_patch(" in source else _SCRIPT
                self._script = tool_call(item.get("call_id"), tool, source)
                self._script_id = self._script.id
            case "function_call" | "custom_tool_call":
                yield from self._turn()
                arguments = item.get("arguments") or item.get("input")
                yield tool_call(item.get("call_id"), item.get("name"), arguments)
            case "local_shell_call" | "web_search_call" as kind:
                yield from self._turn()
                yield tool_call(item.get("call_id"), kind.removesuffix("_call"), item.get("action"))
            case "function_call_output" | "custom_tool_call_output":
                call_id, output = name(item.get("call_id")), values.prose(item.get("output"))
                failed = output.startswith("Script failed")
                reported = call_id and call_id == self._script_id and self._script is None
                yield from self._unreported_script()
                if failed or not reported:
                    yield LoggedToolResult(call_id, output, failed)

    def _unreported_script(self) -> Iterator[LogEvent]:
        if script := self._script:
            self._script, self._script_id = None, ""
            yield script

    def _turn(self) -> Iterator[LogEvent]:
        self._prompt = ("", "")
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

    def read(self, line: Record) -> Iterator[LogEvent]:
        match line.get("type"):
            case "thread.started":
                yield Session(harness=HARNESS, session_id=name(line.get("thread_id")))
            case "turn.completed":
                yield LoggedUsage(self._total.growth(_tokens(line.get("usage"))))
            case "turn.failed" | "error":
                yield _api_failure(record(line.get("error")) or line)
            case "item.completed":
                yield from _completed(record(line.get("item")))


def _completed(item: Record) -> Iterator[LogEvent]:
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
            yield LoggedToolResult(call.id, values.prose(output), item.get("status") == "failed")


def _api_failure(error: Record) -> Failure:
    kind = error.get("codex_error_info")
    # A kind that has details is an object with one key.
    code = name(next(iter(record(kind)), kind))
    return Failure(text(error.get("message")), api=code != "sandbox_error", code=code)


def _tokens(reported: Any) -> dict[str, float]:
    usage = record(reported)
    return values.tokens(
        usage.get("input_tokens"),
        usage.get("cached_input_tokens"),
        usage.get("cache_write_input_tokens"),
        usage.get("output_tokens"),
        includes_cache=True,
    )
