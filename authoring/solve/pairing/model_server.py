"""Ask a model's server, with one short request, whether it takes tools and pictures."""

import base64
import io
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx
from PIL import Image

from authoring.solve.harnesses import ApiFormat, anthropic_root, versioned
from fullpass_formats.problems import InvalidInput
from grading.llm.provider_errors import EFFORT, NO_IMAGES, NO_TOOLS, WANTS_RESPONSES

_SECONDS = 60
# The reply is not read. This is the least that OpenAI accepts.
_REPLY_TOKENS = 16
_PROMPT = "Reply with OK."
_TOOL = {"name": "note", "description": "Write a note."}
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


@dataclass(frozen=True)
class Offer:
    wire: ApiFormat
    sees_images: bool = True


def ask_server(
    url: str, key: str, model: str, wires: tuple[ApiFormat, ...], harness: str, effort: str = ""
) -> Offer:
    """The first of the harness's `wires` that works. Refuses a pair that plainly cannot work.

    Any other failure is left for the harness to meet: some servers accept only streaming, or only
    the clients that they know.
    """
    wire, *others = wires
    sees_images = True
    status, said = _post(url, key, wire, _request(wire, model, effort, picture=True))
    if NO_IMAGES.search(said):
        sees_images = False
        status, said = _post(url, key, wire, _request(wire, model, effort, picture=False))
    # The server does not know an alias such as "opus", which Claude Code would resolve.
    may_be_alias = wire == ApiFormat.MESSAGES and model in said
    missing = status in (404, 405, 501) and not may_be_alias
    if not missing and not _refuses_tools(said):
        if effort and status in (400, 422) and EFFORT.search(said):
            message = f'{model} refuses the effort "{effort}", so nothing was run: {said}'
            raise InvalidInput.because("unusable_pair", message)
        return Offer(wire, sees_images)
    if others and (missing or WANTS_RESPONSES.search(said)):
        return ask_server(url, key, model, tuple(others), harness, effort)
    message = (
        f"{harness} cannot work with {model}, so nothing was run. It needs tool calls through "
        f"{urlsplit(_address(url, wire)).path}, and that answered HTTP {status}: {said}"
    )
    raise InvalidInput.because("unusable_pair", message)


def small_png() -> bytes:
    """Some servers refuse a picture under 28 pixels a side."""
    png = io.BytesIO()
    Image.new("RGB", (64, 64), "white").save(png, "PNG")
    return png.getvalue()


def _address(url: str, wire: ApiFormat) -> str:
    root = f"{anthropic_root(url)}/v1" if wire == ApiFormat.MESSAGES else versioned(url)
    return f"{root}/{wire}"


def _refuses_tools(said: str) -> bool:
    return bool(NO_TOOLS.search(said) or WANTS_RESPONSES.search(said))


def _post(url: str, key: str, wire: ApiFormat, body: dict[str, Any]) -> tuple[int | None, str]:
    """The status, and the server's words if it refused."""
    headers = {"Authorization": f"Bearer {key}"}
    if wire == ApiFormat.MESSAGES:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    try:
        response = httpx.post(
            _address(url, wire), json=body, headers=headers, timeout=_SECONDS, trust_env=False
        )
    except httpx.HTTPError:
        return None, ""
    said = response.text if response.is_error else ""
    return response.status_code, re.sub(r"\s+", " ", said)[:600]


def _request(wire: ApiFormat, model: str, effort: str, picture: bool) -> dict[str, Any]:
    data = base64.b64encode(small_png()).decode()
    address = f"data:image/png;base64,{data}"
    text: dict[str, Any] = {"type": "text", "text": _PROMPT}
    image: dict[str, Any]
    tool: dict[str, Any]
    thinking: dict[str, Any]
    match wire:
        case ApiFormat.MESSAGES:
            source = {"type": "base64", "media_type": "image/png", "data": data}
            image, tool = {"type": "image", "source": source}, {**_TOOL, "input_schema": _SCHEMA}
            thinking = {"output_config": {"effort": effort}}
        case ApiFormat.CHAT:
            image = {"type": "image_url", "image_url": {"url": address}}
            tool = {"type": "function", "function": {**_TOOL, "parameters": _SCHEMA}}
            thinking = {"reasoning_effort": effort}
        case ApiFormat.RESPONSES:
            text["type"], image = "input_text", {"type": "input_image", "image_url": address}
            tool = {"type": "function", **_TOOL, "parameters": _SCHEMA}
            thinking = {"reasoning": {"effort": effort}}
    messages = [{"role": "user", "content": [text, image] if picture else [text]}]
    request = {"model": model, "tools": [tool], **(thinking if effort else {})}
    if wire == ApiFormat.RESPONSES:
        return request | {"input": messages, "max_output_tokens": _REPLY_TOKENS, "store": False}
    # OpenAI's reasoning models refuse the older name, which would hide their other answers.
    limit = "max_completion_tokens" if wire == ApiFormat.CHAT else "max_tokens"
    return request | {"messages": messages, limit: _REPLY_TOKENS}
