"""A conversation with a model, in terms that both providers can express."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from fullpass_formats.grades.results import Usage
from grading.llm.endpoint import Endpoint


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    media_type: Literal["image/png", "image/jpeg"] = "image/png"


Part = str | Image
# "malformed" is a reply that the provider itself found to break the schema.
Ending = Literal["complete", "cut_off", "refused", "malformed"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    # A JSON schema.
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # JSON text, as the model wrote it. It may not parse.
    arguments: str


@dataclass(frozen=True)
class UserMessage:
    parts: Sequence[Part]


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    parts: Sequence[Part]
    is_error: bool = False


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: Sequence[ToolCall] = ()
    ending: Ending = "complete"
    usage: Usage = field(default_factory=Usage)
    # The model's reasoning, in the form in which the provider wants it back.
    native: Any = field(default=None, repr=False)
    # Whether `native` is refused once any earlier message has changed, as Claude's thinking is.
    signed: bool = False


Message = UserMessage | Reply | ToolResult


class ContextOverflow(Exception):
    """The conversation is longer than the model can read. Shorten it and ask again."""

    def __init__(self, detail: str, usage: Usage | None = None) -> None:
        super().__init__(detail)
        # Set where the call was answered, and so is paid for.
        self.usage = usage


class Client(Protocol):
    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolSpec] = (),
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        """One reply; with `schema`, as JSON text.

        Raises ContextOverflow or a PlatformFault.
        """


# Servers reject a message, or a block of text, that is blank.
EMPTY = "[empty]"
_NO_IMAGE = "[An image is left out here, as this model cannot see images.]"


def sendable(parts: Sequence[Part], endpoint: Endpoint) -> list[Part]:
    """At least one part, none blank, and no image for a model that cannot see."""
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, Image):
            kept.append(part if endpoint.sees_images else _NO_IMAGE)
        elif part.strip():
            # A page's text can hold half a surrogate pair, which UTF-8 cannot carry.
            kept.append(part.encode(errors="replace").decode())
    return kept or [EMPTY]


def base64_of(image: Image) -> str:
    return base64.b64encode(image.data).decode("ascii")


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64_of(image)}"


def is_strict(schema: object) -> bool:
    """OpenAI enforces a schema only if each object is closed and requires all its properties."""
    if isinstance(schema, list):
        return all(map(is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(is_strict, schema.values()))


def openai_usage(
    prompt: int | None, details: object, output: int | None, total: int | None
) -> Usage:
    """OpenAI caches prompts unasked, and counts cached tokens within the prompt's."""
    if prompt is None:
        return Usage()
    if total is not None:
        # Gemini counts its thinking only in the total, and charges for it as output.
        output = max(output or 0, total - prompt)
    read = getattr(details, "cached_tokens", None)
    written = getattr(details, "cache_write_tokens", None)
    return Usage(max(0, prompt - (read or 0) - (written or 0)), read, written, output)


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """An earlier call's arguments, to send back. Empty if the model wrote no JSON object."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}
