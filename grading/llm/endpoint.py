"""Which model to call, and the address, key and headers that a request to it goes out with."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self
from urllib.parse import parse_qsl, urlsplit

from grading.faults import JudgeMisconfigured


@dataclass(frozen=True)
class Endpoint:
    provider: Literal["openai", "anthropic"]
    name: str
    # None is the provider's own service.
    url: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    sees_images: bool = True
    # Thinking counts towards this. OpenAI advises 25,000 for thinking and the answer together.
    max_output_tokens: int = 32_000
    timeout_seconds: float = 600
    # How hard the model thinks, in the provider's word. Empty leaves it to the provider.
    effort: str = ""

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


# Both SDKs back off and obey Retry-After on 408, 409, 429, 5xx, timeouts and lost connections.
RETRIES = 4

_OWN_SERVICE = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}
_ROUTES = ("/chat/completions", "/responses", "/messages", "/audio/transcriptions")
_NEEDED_HEADERS = {"accept", "anthropic-version", "authorization", "content-type", "user-agent"}


@dataclass(frozen=True)
class Address:
    """An endpoint's URL in parts. The SDKs would append their routes to its query."""

    root: str
    # The route, if the URL was copied whole from a provider's console.
    route: str
    query: dict[str, str]

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        url = urlsplit(endpoint.url or _OWN_SERVICE[endpoint.provider])
        path = url.path.rstrip("/")
        route = next((route for route in _ROUTES if path.endswith(route)), "")
        root = f"{url.scheme}://{url.netloc}{path.removesuffix(route)}"
        return cls(root, route, dict(parse_qsl(url.query, keep_blank_values=True)))

    @property
    def versioned(self) -> str:
        """For OpenAI's SDK. A bare host gets /v1, and a longer path is used as given."""
        return self.root if urlsplit(self.root).path else f"{self.root}/v1"

    @property
    def unversioned(self) -> str:
        """For Anthropic's SDK, which adds /v1."""
        return self.root.removesuffix("/v1")


def key_for(endpoint: Endpoint, role: str = "judge") -> str:
    """The provider's usual variable is read only for the provider's own service."""
    if endpoint.url:
        # Local servers need no key, but given none the SDKs would send the environment's.
        key = endpoint.key or "not-needed"
    else:
        key = endpoint.key or os.environ.get(f"{endpoint.provider.upper()}_API_KEY", "").strip()
    if not key:
        raise JudgeMisconfigured(f"The {role} has no API key.", f"Set a key for {endpoint}.")
    if not (key.isascii() and key.isprintable()):
        detail = f"The key for {endpoint} has a line break or a character that is not ASCII."
        raise JudgeMisconfigured(f"The {role}'s API key is malformed.", detail)
    return key


def headers_to_withhold(endpoint: Endpoint, defaults: Iterable[str]) -> list[str]:
    """The SDKs add account ids and headers from the environment. Other servers get none of them."""
    return [name for name in defaults if endpoint.url and name.lower() not in _NEEDED_HEADERS]
