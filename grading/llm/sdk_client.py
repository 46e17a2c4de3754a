"""What every client does around one call: adapt to a refusal, and name what went wrong."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from fullpass_formats.grades.results import Usage
from grading.llm import provider_errors
from grading.llm.endpoint import Endpoint, key_for
from grading.llm.messages import ContextOverflow, Message, Reply, ToolSpec
from grading.llm.provider_errors import NOT_A_REPLY, failure_for, not_a_reply, words_of

Json = dict[str, Any]

# The reply cap is halved down to these: for a model that cannot write more, and for a context
# window that the prompt shares with the reply. Below the second, the prompt gives way.
_LEAST_CAP, _LEAST_SHARED_CAP = 2000, 8000
# No server cuts to less. A lower count comes from one that does not really count.
_SMALLEST_WINDOW = 1024
_WORD = re.compile(r"[^\W_]+")
# Prose and code take 3 to 5 characters a token.
_MOST_CHARACTERS_A_TOKEN = 6


class FailedReply(Exception):
    """An error that came as the body of a successful response."""

    def __init__(self, words: str, status_code: int = provider_errors.IN_A_REPLY) -> None:
        super().__init__(words)
        self.status_code = status_code


class SdkClient(ABC):
    """Serves one conversation, and keeps what it learns about the server for that long."""

    # The base class of the SDK's errors.
    api_error: type[Exception]

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._key = endpoint, key_for(endpoint)
        self._cap = endpoint.max_output_tokens
        self._answered = False
        self._truncation = TruncationCheck()

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolSpec] = (),
        schema: Json | None = None,
    ) -> Reply:
        while True:
            received = None
            try:
                received = self._send(system, messages, tools, schema)
                reply = self._read(received)
                break
            except NOT_A_REPLY as error:
                raise not_a_reply(self._endpoint, self._key, received or error) from None
            except (self.api_error, FailedReply) as error:
                status, words = getattr(error, "status_code", None), words_of(error)
                if status is None or not self._adapt(status, words):
                    fault = failure_for(self._endpoint, self._key, status, words, self._answered)
                    raise fault from None
        self._answered = True
        # The providers' own services refuse a prompt that is too long.
        if self._endpoint.url and self._truncation.was_cut(system, messages, tools, reply.usage):
            read = reply.usage.total - (reply.usage.output or 0)
            raise ContextOverflow(
                f"{self._endpoint}: the server cut the prompt to {read:,} tokens, and answered as "
                "if it had read all. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH).",
                reply.usage,
            )
        return reply

    def _adapt(self, status: int, words: str) -> bool:
        """Change the request as a refusal asks. False if there is nothing to change."""
        if not provider_errors.REPLY_CAP.search(words):
            return False
        # A limit on tokens a minute names them too, and only waiting helps with that.
        may_be_rate_limit = status in (429, provider_errors.IN_A_REPLY)
        if may_be_rate_limit and not provider_errors.OVER_RATE_LIMIT.search(words):
            return False
        least = _LEAST_SHARED_CAP if provider_errors.OVERFLOW.search(words) else _LEAST_CAP
        if self._cap <= least:
            return False
        self._cap = max(least, self._cap // 2)
        return True

    @abstractmethod
    def _send(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        schema: Json | None,
    ) -> Any:
        """Make the call, and return what the SDK gives."""

    @abstractmethod
    def _read(self, received: Any) -> Reply: ...


class TruncationCheck:
    """Notices that a server read only part of a prompt, as Ollama does, and still answered 200.

    The only sign is its count of the prompt's tokens. We lack its tokenizer, so a count is doubted
    only where no tokenizer could have given it. A small cut can pass unnoticed.
    """

    def __init__(self) -> None:
        self._last_messages: list[Message] = []
        self._last_count = 0

    def was_cut(
        self, system: str, messages: Sequence[Message], tools: Sequence[ToolSpec], usage: Usage
    ) -> bool:
        count = usage.total - (usage.output or 0)
        shrank = self._only_grew(messages) and count < self._last_count
        self._last_messages, self._last_count = list(messages), count
        if count < _SMALLEST_WINDOW:
            return False
        text = "\n".join([system, *_texts(messages), *(tool.description for tool in tools)])
        # Each word takes at least one token.
        too_few = count < len(_WORD.findall(text))
        # Ollama keeps a whole window, or half of one and two tokens.
        fills_a_window = any((count - extra) % _SMALLEST_WINDOW == 0 for extra in (-1, 0, 2))
        return (
            shrank or too_few or (fills_a_window and len(text) > count * _MOST_CHARACTERS_A_TOKEN)
        )

    def _only_grew(self, messages: Sequence[Message]) -> bool:
        """Not known of a model that reasons, since some chat templates drop earlier reasoning."""
        reasons = any(isinstance(message, Reply) and message.native for message in messages)
        return not reasons and list(messages[: len(self._last_messages)]) == self._last_messages


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if not isinstance(message, Reply):
            yield from (part for part in message.parts if isinstance(part, str))
