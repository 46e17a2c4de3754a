"""Requests and replies of OpenAI's Responses API. Nothing is stored at the provider."""

import json
from collections.abc import Iterator, Sequence

from openai.types.responses import Response, ResponseOutputItem

from grading.llm.endpoint import Endpoint
from grading.llm.messages import (
    EMPTY,
    Ending,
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

# The codes of a failed response that are about the request, and so would come again.
_ABOUT_THE_REQUEST = ("invalid_prompt", "image", "policy")


def request(
    endpoint: Endpoint,
    system: str,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    schema: Json | None,
) -> Json:
    items = [item for message in messages for item in _items(message, endpoint)]
    body: Json = {"model": endpoint.name, "instructions": system, "input": items, "store": False}
    if tools:
        # This API is strict unless told otherwise, which makes every optional argument required.
        body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in tools]
    if schema is not None:
        answer = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
        body["text"] = {"format": {"type": "json_schema", **answer}}
    if endpoint.effort:
        body["reasoning"] = {"effort": endpoint.effort}
    return body


def _items(message: Message, endpoint: Endpoint) -> Iterator[Json]:
    if isinstance(message, Reply):
        yield from _reply_items(message)
        return
    content = [_block(part) for part in sendable(message.parts, endpoint)]
    if isinstance(message, ToolResult):
        output = [_block("Error:"), *content] if message.is_error else content
        yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
    else:
        yield {"role": "user", "content": content}


def _reply_items(reply: Reply) -> Iterator[Json]:
    # A reasoning item is refused unless the item that followed it comes back too.
    if reply.native and reply.tool_calls:
        yield from reply.native
        return
    if reply.text or not reply.tool_calls:
        yield {"role": "assistant", "content": reply.text or EMPTY}
    for call in reply.tool_calls:
        function = {"name": call.name, "arguments": json.dumps(arguments_of(call))}
        yield {"type": "function_call", "call_id": call.id, **function}


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def reply(response: Response) -> Reply:
    if error := response.error:
        words = f"{error.code}: {error.message}"
        if any(part in str(error.code) for part in _ABOUT_THE_REQUEST):
            raise FailedReply(words, 400)
        raise FailedReply(words)
    if response.status in ("failed", "cancelled"):
        raise FailedReply(f"The response's status is {response.status}.")
    blocks = [block for item in response.output if item.type == "message" for block in item.content]
    calls = [
        ToolCall(item.call_id, item.name, item.arguments)
        for item in response.output
        if item.type == "function_call"
    ]
    reason = response.incomplete_details and response.incomplete_details.reason
    ending: Ending = "cut_off" if response.status == "incomplete" else "complete"
    if reason == "content_filter" or any(block.type == "refusal" for block in blocks):
        ending = "refused"
    usage = response.usage
    spent = openai_usage(
        getattr(usage, "input_tokens", None),
        getattr(usage, "input_tokens_details", None),
        getattr(usage, "output_tokens", None),
        getattr(usage, "total_tokens", None),
    )
    native = None
    if all(map(_is_self_contained, response.output)):
        native = [item.to_dict(exclude_none=True, warnings=False) for item in response.output]
    return Reply(_answer(response.output), calls, ending, spent, native)


def _answer(output: Sequence[ResponseOutputItem]) -> str:
    """The last message's text. Earlier ones are commentary, and would spoil an answer in JSON."""
    messages = [item for item in output if item.type == "message"]
    blocks = messages[-1].content if messages else []
    return "".join(block.text for block in blocks if block.type == "output_text").strip()


def _is_self_contained(item: ResponseOutputItem) -> bool:
    """Reasoning with no content refers to a stored copy, and there is none."""
    return item.type != "reasoning" or bool(item.encrypted_content or item.content)
