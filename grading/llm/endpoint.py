"""Which model to call, and where."""

from dataclasses import dataclass, field
from typing import Literal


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
