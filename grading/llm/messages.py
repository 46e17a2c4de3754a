"""A conversation with a model, in terms that both providers can express."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from fullpass_formats.grades.usage import Usage


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    media_type: Literal["image/png", "image/jpeg"] = "image/png"


Part = str | Image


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
    ending: Literal["complete", "cut_off", "refused"] = "complete"
    usage: Usage = field(default_factory=Usage)
    # What the provider wants sent back unchanged, such as signed thinking blocks.
    native: Any = field(default=None, repr=False)


Message = UserMessage | Reply | ToolResult


class ContextOverflow(Exception):
    """The conversation is longer than the model can read. Shorten it and ask again."""


class Client(Protocol):
    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolSpec] = (),
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        """One reply; with `schema`, as JSON text. Raises ContextOverflow or a PlatformFault."""
