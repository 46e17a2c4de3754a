"""Notice that a server read only part of a prompt, as Ollama does, and still answered 200.

The only sign is its count of the prompt's tokens. We lack its tokenizer, so a count is doubted only
where no tokenizer could have given it. A small cut can pass unnoticed.
"""

import re
from collections.abc import Iterator, Sequence

from fullpass_formats.grades.usage import Usage
from grading.llm.messages import Message, Reply, ToolSpec

# No server cuts to less. A lower count comes from one that does not really count.
_SMALLEST_WINDOW = 1024
_WORD = re.compile(r"[^\W_]+")
# Prose and code take 3 to 5 characters a token.
_MOST_CHARACTERS_A_TOKEN = 6


class TruncationCheck:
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
