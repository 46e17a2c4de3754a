"""Prepare a message's text, images and tool calls for the wire."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from grading.llm.endpoint import Endpoint
from grading.llm.messages import Image, Part, ToolCall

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


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """An earlier call's arguments, to send back. Empty if the model wrote no JSON object."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}
