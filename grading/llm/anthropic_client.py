"""Anthropic's messages API, at Anthropic or at a server that speaks it."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import anthropic
from anthropic.types import Message as AnthropicMessage

from fullpass_formats.grades.results import Usage
from grading.llm.endpoint import RETRIES, Address, Endpoint, headers_to_withhold
from grading.llm.messages import (
    EMPTY,
    ContextOverflow,
    Ending,
    Message,
    Part,
    Reply,
    ToolCall,
    ToolResult,
    ToolSpec,
    arguments_of,
    base64_of,
    sendable,
)
from grading.llm.sdk_client import Json, SdkClient

_CACHE = {"cache_control": {"type": "ephemeral"}}
_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "cut_off",
    "pause_turn": "cut_off",
    "refusal": "refused",
    "schema_enforcement_failed": "malformed",
}
# These speak this API too, and refuse a tool call that comes back without its thinking.
_ALWAYS_WANT_THINKING = re.compile("deepseek|kimi", re.IGNORECASE)


class AnthropicClient(SdkClient):
    api_error = anthropic.APIError

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        address = Address.of(endpoint)
        self._sdk = anthropic.Anthropic(
            api_key=self._key,
            base_url=address.unversioned,
            timeout=endpoint.timeout_seconds,
            max_retries=RETRIES,
            default_query=address.query,
        )
        withheld = headers_to_withhold(endpoint, self._sdk.default_headers)
        self._headers: Json = dict.fromkeys(withheld, anthropic.omit)
        self._headers |= self._sdk.auth_headers

    def _adapt(self, status: int, words: str) -> bool:
        # The SDK sends the key as a bearer token. Foundry and some gateways want the older header.
        if status in (401, 403) and self._endpoint.url and "x-api-key" not in self._headers:
            self._headers |= {"Authorization": anthropic.omit, "x-api-key": self._key}
            return True
        return super()._adapt(status, words)

    def _send(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        schema: Json | None,
    ) -> Any:
        request: Json = {
            "model": self._endpoint.name,
            "max_tokens": self._cap,
            # Tools and the system prompt are the same for every task, so they are cached apart.
            "system": [{"type": "text", "text": system, **_CACHE}],
            "messages": self._conversation(messages),
        }
        if tools:
            request["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in tools
            ]
        output: Json = {"effort": self._endpoint.effort} if self._endpoint.effort else {}
        if schema is not None:
            output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(schema)}
        if output:
            request["output_config"] = output
        return self._sdk.messages.create(**request, extra_headers=self._headers)

    def _read(self, received: Any) -> Reply:
        return _reply(received, signed=not _ALWAYS_WANT_THINKING.search(self._endpoint.name))

    def _conversation(self, messages: Sequence[Message]) -> list[Json]:
        turns: list[Json] = []
        for from_model, neighbours in groupby(messages, lambda m: isinstance(m, Reply)):
            blocks = [block for message in neighbours for block in self._blocks(message)]
            if not from_model:
                blocks.sort(key=lambda block: block["type"] != "tool_result")
            turns.append({"role": "assistant" if from_model else "user", "content": blocks})
        # The last mark stores this conversation. The one before finds what the last call stored.
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"][-1] |= _CACHE
        return turns

    def _blocks(self, message: Message) -> list[Json]:
        if isinstance(message, Reply):
            return _reply_blocks(message)
        blocks = [_block(part) for part in sendable(message.parts, self._endpoint)]
        if isinstance(message, ToolResult):
            result = {"tool_use_id": message.call_id, "is_error": message.is_error}
            return [{"type": "tool_result", "content": blocks, **result}]
        return blocks


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": base64_of(part)}
    return {"type": "image", "source": source}


def _reply_blocks(reply: Reply) -> list[Json]:
    if reply.native and reply.tool_calls:
        # Signed thinking must come back exactly where it was among the calls.
        return list(reply.native)
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        for call in reply.tool_calls
    ]
    text = [_block(reply.text)] if reply.text.strip() else []
    return [*text, *calls] or [_block(EMPTY)]


def _reply(message: AnthropicMessage, signed: bool) -> Reply:
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [
        ToolCall(block.id, block.name, json.dumps(block.input))
        for block in message.content
        if block.type == "tool_use"
    ]
    thought = any(block.type in ("thinking", "redacted_thinking") for block in message.content)
    usage = Usage(
        getattr(message.usage, "input_tokens", None),
        getattr(message.usage, "cache_read_input_tokens", None),
        getattr(message.usage, "cache_creation_input_tokens", None),
        getattr(message.usage, "output_tokens", None),
    )
    if message.stop_reason == "model_context_window_exceeded":
        raise ContextOverflow("The reply filled the model's context window.", usage)
    ending = _ENDINGS.get(message.stop_reason, "complete")
    if ending == "malformed":
        return Reply("", (), ending, usage)
    native = [block.to_dict(exclude_none=True) for block in message.content] if thought else None
    return Reply(text.strip(), calls, ending, usage, native, signed)
