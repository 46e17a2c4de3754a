"""What an agent may ask of a provider.

Providers, and the proxies in front of them, will search, fetch, call other servers and switch
models on request, and add such fields all the time. So what is not known to be safe is refused.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from fullpass_formats.logs.values import Record, count, record

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
BILLED_ROUTES = (CHAT, RESPONSES, "responses/compact", MESSAGES)
FREE_ROUTES = ("messages/count_tokens", "responses/input_tokens")

# Many servers ignore a cap that has another API's name.
_REPLY_CAPS = {
    CHAT: ("max_tokens", "max_completion_tokens"),
    RESPONSES: ("max_output_tokens",),
    MESSAGES: ("max_tokens",),
}
_FIELDS = frozenset(
    {
        *("model", "messages", "input", "system", "instructions", "previous_response_id"),
        *("stream", "stream_options", "store", "include", "truncation", "n"),
        *(name for names in _REPLY_CAPS.values() for name in names),
        *("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls"),
        *("functions", "function_call", "prediction"),
        *("response_format", "text", "verbosity", "output_config", "output_format"),
        *("thinking", "reasoning", "reasoning_effort", "context_management", "compaction"),
        *("temperature", "top_p", "top_k", "seed", "stop", "stop_sequences"),
        *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
        *("cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
        *("metadata", "client_metadata", "user", "safety_identifier", "diagnostics"),
        *("service_tier", "speed"),
        # Other makers' servers add these.
        *("min_p", "repetition_penalty", "repeat_penalty", "cache_prompt"),
        *("chat_template_kwargs", "chat_template_args"),
        *("enable_thinking", "thinking_budget", "preserve_thinking", "include_reasoning"),
        *("reasoning_split", "tool_stream", "vl_high_resolution_images", "usage", "provider"),
    }
)
# The tools that the agent itself runs, and those that only look through or call its other tools.
_OWN_TOOLS = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer(_use_preview)?|clock"
    r"|programmatic_tool_calling|tool_search\w*|(bash|text_editor|memory|computer|wait)_\d+"
)
# These hold the agent's own data or schemas, which a provider does not act on.
_OPAQUE = frozenset(
    {"parameters", "input_schema", "input_examples", "schema", "arguments", "client_metadata"}
)
_PICTURES = ("image", "image_url", "input_image")
# A picture's tokens go by its area, which providers limit, and not by its bytes.
_PICTURE_TOKENS = 8000
# Providers add a prompt of their own about tools.
_PREAMBLE_TOKENS = 1000


class Refused(Exception):
    """The gateway will not pass this request on."""


@dataclass(frozen=True)
class Request:
    fields: Record
    # Written anew from the fields, so that the provider cannot read it in another way than we did.
    content: bytes
    most_input: int
    most_output: int
    # Whether we asked for a last chunk with the usage, which the client does not expect.
    adds_usage: bool


def fields_of(body: bytes) -> Record:
    try:
        if isinstance(fields := json.loads(body), dict):
            return fields
    except (ValueError, RecursionError):
        pass
    raise Refused("The request is not a JSON object.")


def checked(
    route: str, fields: Record, model: str, more_fields: Collection[str], longest_reply: int
) -> Request:
    """`longest_reply` stands in for a cap on output tokens where the request has none."""
    # Many clients take "maker/model" to mean that maker's API, and send only the rest.
    if fields.get("model") not in (model, model.partition("/")[2] or model):
        raise Refused(f"This task may use only the model {model}.")
    if unknown := sorted(fields.keys() - _FIELDS - set(more_fields)):
        raise Refused(f'The field "{unknown[0][:100]}" is not passed on (see --allow-field).')
    options = record(fields.get("stream_options"))
    adds_usage = route == CHAT and bool(fields.get("stream")) and not options.get("include_usage")
    if adds_usage:
        fields = fields | {"stream_options": options | {"include_usage": True}}
    try:
        pictures = _pictures_in(fields, [])
        content = json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()
    except (ValueError, RecursionError):
        raise Refused("The request is not a JSON object.") from None
    # No token is shorter than a byte.
    most_input = len(content) + _PREAMBLE_TOKENS + sum(_PICTURE_TOKENS - n for n in pictures)
    named = fields.keys() & _REPLY_CAPS.get(route, ())
    caps = [count(fields[name]) or longest_reply for name in named]
    most_output = max(caps, default=longest_reply) * (count(fields.get("n")) or 1)
    return Request(fields, content, most_input, most_output, adds_usage)


def _pictures_in(node: Any, sizes: list[int]) -> list[int]:
    """The bytes of each picture. On the way, it refuses whatever would reach beyond the model."""
    if isinstance(node, list):
        for item in node:
            _pictures_in(item, sizes)
    elif isinstance(node, dict):
        if (kind := node.get("type")) in _PICTURES:
            picture = node.get("source") or node.get("image_url")
            data = record(picture).get("data") or record(picture).get("url") or picture
            sizes.append(len(data) if isinstance(data, str) else 0)
        for key, value in node.items():
            # Servers that are written in Go take a key in any case.
            key = key.casefold()
            if key in _OPAQUE or (key, kind) == ("input", "tool_use") or not value:
                continue
            if key == "file_id":
                raise Refused("Files that are stored with the provider cannot be used.")
            if isinstance(value, str):
                if _is_address(key, value):
                    raise Refused("The provider may fetch no address. Send the file's content.")
                continue
            if key in ("tools", "definition"):
                _check_tools(value if isinstance(value, list) else [value])
            _pictures_in(value, sizes)
    return sizes


def _is_address(key: str, value: str) -> bool:
    # A file's data may also be bare Base64, which has no colon.
    may_be = key.endswith(("url", "uri")) or (key == "file_data" and ":" in value)
    return may_be and not value.startswith("data:")


def _check_tools(tools: list[Any]) -> None:
    for tool in map(record, tools):
        kinds = [str(kind) for key, kind in tool.items() if key.casefold() == "type" and kind]
        # Anthropic's own tools need no type. Gemini's search has neither a type nor a name.
        for kind in kinds or ["custom" if "name" in tool else ", ".join(tool)]:
            is_local = kind == "shell" and record(tool.get("environment")).get("type") == "local"
            if not (is_local or _OWN_TOOLS.fullmatch(kind)):
                raise Refused(f'The tool "{kind[:100]}" would run at the provider.')
