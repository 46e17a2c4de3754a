"""Read a provider's own figures, and how the call ended, from a reply as it passes."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from decimal import Decimal

from authoring.gateway.spending import Tokens
from fullpass_formats.logs import values
from fullpass_formats.logs.values import Record, count, record, records

_EVENT_END = re.compile(rb"\r?\n\r?\n")
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


async def events_of(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[bytes]]:
    """The server-sent events that each chunk completes, byte for byte."""
    pending = bytearray()
    async for chunk in chunks:
        searched = max(0, len(pending) - 3)
        pending += chunk
        if ends := [found.end() for found in _EVENT_END.finditer(pending, searched)]:
            yield [bytes(pending[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
            del pending[: ends[-1]]
    if pending:
        yield [bytes(pending)]


class Reply:
    """One of Chat Completions, Responses or Messages, streamed or whole."""

    def __init__(self) -> None:
        self.model = ""
        # Whether the provider said that the reply is over.
        self.is_complete = False
        # Its words, if it reported an error inside a successful response.
        self.error = ""
        self._usage: Record = {}
        self.tier: dict[str, str] = {}

    def read_event(self, event: bytes) -> bool:
        """Returns whether it is the chunk of a Chat stream that holds nothing but the usage."""
        data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        self.is_complete |= data.strip() == b"[DONE]"
        part = self._read(data)
        return bool(part.get("usage") and "type" not in part and not part.get("choices"))

    def read_whole(self, body: bytes) -> None:
        self.is_complete = bool(self._read(body))

    def _read(self, data: bytes) -> Record:
        part = record(values.parsed(data.decode(errors="replace")))
        whole = record(part.get("response")) or record(part.get("message")) or part
        self.model = values.name(whole.get("model")) or self.model
        usage = record(whole.get("usage"))
        # A later figure is a total, and not an addition. Some servers put 0 for "as before".
        self._usage |= {key: v for key, v in usage.items() if v or key not in self._usage}
        self.tier |= tier_of(whole) | tier_of(usage)
        choices = records(part.get("choices"))
        endings = [choice.get("finish_reason") for choice in choices]
        self.is_complete |= any(endings) or part.get("type") in _LAST_EVENTS
        said = (part.get("type"), whole.get("status"), *endings)
        if whole.get("error") or "error" in said or "failed" in said:
            # The rest of the reply is the model's text, which must not be taken for the reason.
            errors = [each["error"] for each in (whole, *choices) if each.get("error")]
            self.error = values.as_text(errors or part.get("message") or "No reason was given.")
        return part

    @property
    def tokens(self) -> Tokens | None:
        # Anthropic lists a compaction's tokens here, and leaves them out of the totals.
        parts = map(_tokens_of, records(self._usage.get("iterations")) or [self._usage])
        known = [part for part in parts if part]
        return sum(known, Tokens()) if known else None

    @property
    def cached_for_an_hour(self) -> int:
        return _figure(record(self._usage.get("cache_creation")), "ephemeral_1h_input_tokens")

    @property
    def stated_cost(self) -> Decimal | None:
        """OpenRouter gives one. With the user's own key at the maker, that is only its fee."""
        cost = None if self._usage.get("is_byok") else values.amount(self._usage.get("cost"))
        return Decimal(str(cost)) if cost else None


def tier_of(fields: Record) -> dict[str, str]:
    """The settings of a request or a reply that change its price."""
    named = {key: values.name(fields.get(key)) for key in ("service_tier", "speed")}
    return {key: tier for key, tier in named.items() if tier}


def _tokens_of(usage: Record) -> Tokens | None:
    given = count(usage.get("prompt_tokens", usage.get("input_tokens")))
    if given is None:
        return None
    output = _figure(usage, "completion_tokens", "output_tokens")
    details = record(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    read = _figure(details, "cached_tokens") or _figure(
        usage, "cache_read_input_tokens", "prompt_cache_hit_tokens", "cached_tokens"
    )
    written = _figure(details, "cache_write_tokens") or _figure(
        usage, "cache_creation_input_tokens"
    )
    # Only Messages leaves cached tokens out of the input.
    if not details and "prompt_tokens" not in usage:
        return Tokens(given, read, written, output)
    # Gemini and xAI count thinking only in the total.
    output = max(output, _figure(usage, "total_tokens") - given)
    return Tokens(max(0, given - read - written), read, written, output)


def _figure(usage: Record, *names: str) -> int:
    return next(filter(None, (count(usage.get(name)) for name in names)), 0)
