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


class TooManyImages(Exception):
    """The conversation has more pictures than the provider takes in one request."""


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

        Raises ContextOverflow, TooManyImages or a PlatformFault.
        """
