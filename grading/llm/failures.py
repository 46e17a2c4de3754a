"""Turn a failed call into a fault that says whether trying again can help."""

import re
from urllib.parse import urlsplit

from grading.faults import JudgeMisconfigured, JudgeUnavailable
from grading.llm.endpoint import Endpoint
from grading.llm.messages import ContextOverflow

# The SDKs do not validate a successful body, so reading one that is no reply raises any of these.
NOT_A_REPLY = (AttributeError, LookupError, TypeError, ValueError)

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceeds the context (window|length)"  # OpenAI, Ollama
    r"|prompt is too long|exceed context limit"  # Anthropic
    r"|maximum (context|model) length"  # vLLM
    r"|exceed_context_size|available context size|context size has been exceeded",  # llama.cpp
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_(error|hard_limit)")
_DETAIL_CHARACTERS = 2000


def failure_for(endpoint: Endpoint, key: str, status: int | None, error: Exception) -> Exception:
    """`status` is None if nothing answered. Raise the result `from None`: `error` may hold keys."""
    words = f"{error} {getattr(error, 'body', None) or error.__cause__ or ''}"
    detail = _detail(endpoint, key, words)
    if status is None:
        return JudgeUnavailable("The judge could not be reached, or took too long.", detail)
    if status == 402 or _NO_CREDIT.search(words):
        return JudgeMisconfigured("The judge's account has no credit left.", detail)
    if status == 429:
        return JudgeUnavailable("The judge is limiting our requests.", detail)
    if status == 413 or _OVERFLOW.search(words):
        return ContextOverflow(detail)
    if status in (408, 409) or status >= 500:
        return JudgeUnavailable(f"The judge is overloaded or down (HTTP {status}).", detail)
    if status in (401, 403):
        return JudgeMisconfigured("The judge's server did not accept our API key.", detail)
    if status == 404:
        return JudgeMisconfigured("The judge's model name or address is wrong.", detail)
    return JudgeMisconfigured(f"The judge's server rejected our request (HTTP {status}).", detail)


def not_a_reply(endpoint: Endpoint, key: str, received: object) -> JudgeUnavailable:
    message = "The judge's server sent something that is not a model's reply."
    return JudgeUnavailable(message, _detail(endpoint, key, repr(received)))


def _detail(endpoint: Endpoint, key: str, words: str) -> str:
    for secret in filter(None, (key, urlsplit(endpoint.url or "").password)):
        words = words.replace(secret, "[key]")
    # OpenAI quotes a wrong key with its middle starred out.
    words = re.sub(r"\bsk-[\w*-]+", "[key]", words)
    return f"{endpoint}: {words[:_DETAIL_CHARACTERS]}"
