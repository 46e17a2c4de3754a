"""Chat completions: OpenAI's own service, and vLLM, llama.cpp and Ollama."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal
from urllib.parse import urlsplit

import openai
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion

from fullpass_formats.grades.usage import Usage
from grading.llm.connection import RETRIES, headers_to_withhold, key_for, server_root
from grading.llm.endpoint import Endpoint
from grading.llm.failures import NOT_A_REPLY, failure_for, not_a_reply
from grading.llm.messages import Image, Message, Part, Reply, ToolCall, ToolResult, ToolSpec
from grading.llm.parts import EMPTY, arguments_of, base64_of, sendable

Json = dict[str, Any]


class OpenAIClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._key = endpoint, key_for(endpoint)
        self._sdk = openai.OpenAI(
            api_key=self._key,
            base_url=_base_url(endpoint),
            timeout=endpoint.timeout_seconds,
            max_retries=RETRIES,
            default_headers={"Authorization": f"Bearer {self._key}"},
        )
        withheld = headers_to_withhold(endpoint, self._sdk.default_headers)
        self._headers = dict.fromkeys(withheld, openai.omit)
        # OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
        self._limit_name = "max_tokens" if endpoint.url else "max_completion_tokens"

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolSpec] = (),
        schema: Json | None = None,
    ) -> Reply:
        request: Json = {
            "model": self._endpoint.name,
            "messages": [{"role": "system", "content": system}, *self._conversation(messages)],
        }
        if tools:
            request["tools"] = [{"type": "function", "function": vars(tool)} for tool in tools]
        if schema is not None:
            answer = {"name": "answer", "schema": schema, "strict": _is_strict(schema)}
            request["response_format"] = {"type": "json_schema", "json_schema": answer}
        completion = None
        try:
            completion = self._send(request)
            return _reply(completion)
        except openai.APIStatusError as error:
            raise failure_for(self._endpoint, self._key, error.status_code, error) from None
        except openai.APIError as error:
            raise failure_for(self._endpoint, self._key, None, error) from None
        except NOT_A_REPLY as error:
            raise not_a_reply(self._endpoint, self._key, completion or error) from None

    def _send(self, request: Json) -> ChatCompletion:
        limit: Json = {self._limit_name: self._endpoint.max_output_tokens}
        try:
            completion: ChatCompletion = self._sdk.chat.completions.create(
                **request, **limit, extra_headers=self._headers
            )
        except openai.BadRequestError as error:
            # A gateway in front of OpenAI has a custom address, yet wants the newer name.
            if "max_tokens" not in limit or "max_completion_tokens' instead" not in str(error):
                raise
            self._limit_name = "max_completion_tokens"
            return self._send(request)
        return completion

    def _conversation(self, messages: Sequence[Message]) -> Iterator[Json]:
        for _, neighbours in groupby(messages, lambda message: isinstance(message, Reply)):
            # Tool messages take no images and must directly follow their calls, so images wait
            # for one user message after them. Some chat templates also refuse two in a row.
            from_user: list[Part] = []
            for message in neighbours:
                if isinstance(message, Reply):
                    yield _assistant_message(message)
                    continue
                parts = sendable(message.parts, self._endpoint)
                if isinstance(message, ToolResult):
                    yield _tool_message(message, parts)
                    images = [part for part in parts if isinstance(part, Image)]
                    parts = [f"Images from call {message.call_id}:", *images] if images else []
                from_user += parts
            if from_user:
                yield {"role": "user", "content": _content(from_user)}


def _base_url(endpoint: Endpoint) -> str:
    """A bare host gets /v1. A longer path, such as a gateway's, is used as given."""
    if endpoint.url and urlsplit(endpoint.url).path.strip("/"):
        return endpoint.url
    return f"{server_root(endpoint)}/v1"


def _is_strict(schema: object) -> bool:
    """OpenAI enforces a schema only if each object is closed and requires all its properties."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))


def _content(parts: Sequence[Part]) -> str | list[Json]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        return "\n\n".join(texts)
    return [_block(part) for part in parts]


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:{part.media_type};base64,{base64_of(part)}"
    return {"type": "image_url", "image_url": {"url": url}}


def _tool_message(result: ToolResult, parts: Sequence[Part]) -> Json:
    text = "\n\n".join(part if isinstance(part, str) else "[Image follows.]" for part in parts)
    content = f"Error: {text}" if result.is_error else text
    return {"role": "tool", "tool_call_id": result.call_id, "content": content}


def _assistant_message(reply: Reply) -> Json:
    if not reply.tool_calls:
        return {"role": "assistant", "content": reply.text or EMPTY}
    calls = [
        {
            "id": call.id,
            "type": "function",
            # Local servers parse earlier calls to fill their template, and fail on broken ones.
            "function": {"name": call.name, "arguments": json.dumps(arguments_of(call))},
        }
        for call in reply.tool_calls
    ]
    return {"role": "assistant", "content": reply.text or None, "tool_calls": calls}


def _reply(completion: ChatCompletion) -> Reply:
    choice = completion.choices[0]
    message = choice.message
    ending: Literal["complete", "cut_off", "refused"] = "complete"
    if message.refusal or choice.finish_reason == "content_filter":
        ending = "refused"
    elif choice.finish_reason == "length":
        ending = "cut_off"
    calls = [
        ToolCall(call.id, call.function.name, call.function.arguments)
        for call in message.tool_calls or ()
        if call.type != "custom"
    ]
    return Reply((message.content or "").strip(), calls, ending, _usage(completion.usage))


def _usage(usage: CompletionUsage | None) -> Usage:
    """OpenAI caches prompts unasked, and counts cached tokens within the prompt's."""
    if usage is None or usage.prompt_tokens is None:
        return Usage()
    read = getattr(usage.prompt_tokens_details, "cached_tokens", None)
    written = getattr(usage.prompt_tokens_details, "cache_write_tokens", None)
    fresh = max(0, usage.prompt_tokens - (read or 0) - (written or 0))
    return Usage(fresh, read, written, usage.completion_tokens)
