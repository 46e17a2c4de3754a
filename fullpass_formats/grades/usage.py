"""The tokens that a judge spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens. None is unknown, which is not zero."""

    fresh_input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    output: int | None = None

    @property
    def total(self) -> int:
        return sum(count or 0 for count in vars(self).values())

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))
