"""The address, key and headers that a request to an endpoint goes out with."""

import os
from collections.abc import Iterable

from grading.faults import JudgeMisconfigured
from grading.llm.endpoint import Endpoint

# Both SDKs back off and obey Retry-After on 408, 409, 429, 5xx, timeouts and lost connections.
RETRIES = 4

_OWN_SERVICE = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}
_NEEDED_HEADERS = {"accept", "anthropic-version", "authorization", "content-type", "user-agent"}


def server_root(endpoint: Endpoint) -> str:
    """The address with no /v1, which one SDK wants and the other adds."""
    return (endpoint.url or _OWN_SERVICE[endpoint.provider]).rstrip("/").removesuffix("/v1")


def key_for(endpoint: Endpoint) -> str:
    """The provider's usual variable is read only for the provider's own service."""
    if endpoint.url:
        # Local servers need no key, but given none the SDKs would send the environment's.
        key = endpoint.key or "not-needed"
    else:
        key = endpoint.key or os.environ.get(f"{endpoint.provider.upper()}_API_KEY", "").strip()
    if not key:
        raise JudgeMisconfigured("The judge has no API key.", f"Set a key for {endpoint}.")
    if not (key.isascii() and key.isprintable()):
        detail = f"The key for {endpoint} has a line break or a character that is not ASCII."
        raise JudgeMisconfigured("The judge's API key is malformed.", detail)
    return key


def headers_to_withhold(endpoint: Endpoint, defaults: Iterable[str]) -> list[str]:
    """The SDKs add account ids and headers from the environment. Other servers get none of them."""
    return [name for name in defaults if endpoint.url and name.lower() not in _NEEDED_HEADERS]
