"""Requests and replies of Chat Completions, which nearly every server speaks."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from openai.types.chat import ChatCompletion

from grading.llm.endpoint import Endpoint
from grading.llm.messages import (
    EMPTY,
    Ending,
    Image,
    Message,
    Part,
    Reply,
    ToolCall,
    ToolResult,
    ToolSpec,
    arguments_of,
    data_url,
    is_strict,
    openai_usage,
    sendable,
)
from grading.llm.sdk_client import FailedReply, Json

# Where a message carries its reasoning: DeepSeek and Kimi, vLLM and Ollama, OpenRouter, LiteLLM,
# and Gemini, which also puts the last of these on each tool call.
_REASONING_FIELDS = (
    *("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content"),
)
# How OpenRouter and DeepSeek end a reply that broke off at their side.
_FAILED = ("error", "insufficient_system_resource")


@dataclass(frozen=True)
class _Reasoning:
    """Fields to send back as they came."""

    of_message: Json = field(default_factory=dict)
    of_calls: Sequence[Json] = ()


def request(
    endpoint: Endpoint,
    system: str,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    schema: Json | None,
) -> Json:
    turns = list(_conversation(messages, endpoint))
    if any("reasoning_content" in turn for turn in turns):
        # DeepSeek and Kimi then want it on every reply, and Kimi refuses an empty one.
        for turn in turns:
            if turn["role"] == "assistant" and not turn.get("reasoning_content"):
                turn["reasoning_content"] = " "
    body: Json = {
        "model": endpoint.name,
        "messages": [{"role": "system", "content": system}, *turns],
    }
    if tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in tools]
    if schema is not None:
        answer = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": answer}
    if endpoint.effort:
        body["reasoning_effort"] = endpoint.effort
    return body


def move_schema_into_prompt(body: Json) -> None:
    """For a server that can promise JSON, but not its shape. The audit checks the shape."""
    if wanted := body.get("response_format"):
        schema = json.dumps(wanted["json_schema"]["schema"])
        body["messages"][0]["content"] += f"\n\nAnswer with JSON that fits this schema: {schema}"
        body["response_format"] = {"type": "json_object"}


def _conversation(messages: Sequence[Message], endpoint: Endpoint) -> Iterator[Json]:
    for _, neighbours in groupby(messages, lambda message: isinstance(message, Reply)):
        # Tool messages take no images and must directly follow their calls, so images wait
        # for one user message after them. Some chat templates also refuse two in a row.
        from_user: list[Part] = []
        for message in neighbours:
            if isinstance(message, Reply):
                yield _assistant_message(message)
                continue
            parts = sendable(message.parts, endpoint)
            if isinstance(message, ToolResult):
                yield _tool_message(message, parts)
                images = [part for part in parts if isinstance(part, Image)]
                parts = [f"Images from call {message.call_id}:", *images] if images else []
            from_user += parts
        if from_user:
            yield {"role": "user", "content": _content(from_user)}


def _content(parts: Sequence[Part]) -> str | list[Json]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        return "\n\n".join(texts)
    return [_block(part) for part in parts]


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _tool_message(result: ToolResult, parts: Sequence[Part]) -> Json:
    text = "\n\n".join(part if isinstance(part, str) else "[Image follows.]" for part in parts)
    content = f"Error: {text}" if result.is_error else text
    return {"role": "tool", "tool_call_id": result.call_id, "content": content}


def _assistant_message(reply: Reply) -> Json:
    reasoning: _Reasoning = reply.native or _Reasoning()
    message: Json = {"role": "assistant", **reasoning.of_message}
    if not reply.tool_calls:
        return message | {"content": reply.text or EMPTY}
    calls: list[Json] = [
        {
            "id": call.id,
            "type": "function",
            # Local servers parse earlier calls to fill their template, and fail on broken ones.
            "function": {"name": call.name, "arguments": json.dumps(arguments_of(call))},
        }
        for call in reply.tool_calls
    ]
    for call, fields in zip(calls, reasoning.of_calls, strict=False):
        call.update(fields)
    return message | {"content": reply.text or None, "tool_calls": calls}


def reply(completion: ChatCompletion) -> Reply:
    if isinstance(error := getattr(completion, "error", None), dict):
        raise FailedReply(str(error))
    choice = completion.choices[0]
    if (error := getattr(choice, "error", None)) or choice.finish_reason in _FAILED:
        raise FailedReply(str(error or choice.finish_reason))
    message = choice.message
    ending: Ending = "complete"
    # Gemini adds the filter's name after a colon, and may send no message with it.
    if str(choice.finish_reason).startswith("content_filter") or message.refusal:
        ending = "refused"
    elif choice.finish_reason == "length":
        ending = "cut_off"
    usage = openai_usage(
        getattr(completion.usage, "prompt_tokens", None),
        getattr(completion.usage, "prompt_tokens_details", None),
        getattr(completion.usage, "completion_tokens", None),
        getattr(completion.usage, "total_tokens", None),
    )
    if ending == "refused":
        return Reply("", (), ending, usage)
    functions = [call for call in message.tool_calls or () if call.type != "custom"]
    calls = [ToolCall(call.id, call.function.name, call.function.arguments) for call in functions]
    of_message, *of_calls = (
        _reasoning_in(part.model_extra or {}) for part in [message, *functions]
    )
    native = _Reasoning(of_message, of_calls) if of_message or any(of_calls) else None
    text = (message.content or "").strip()
    return Reply(text, calls, ending, usage, native, signed=_is_claudes(of_message))


def _reasoning_in(fields: Json) -> Json:
    return {name: fields[name] for name in _REASONING_FIELDS if fields.get(name) is not None}


def _is_claudes(reasoning: Json) -> bool:
    """Whether a gateway has passed on Claude's signed thinking."""
    formats = [str(detail.get("format")) for detail in reasoning.get("reasoning_details", ())]
    return bool(reasoning.get("thinking_blocks")) or any("anthropic" in name for name in formats)
