"""What is wrong with an input, in words that its author can act on."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Problem:
    """One defect. The message gives its cause and its remedy; `path` says where it is."""

    code: str
    message: str
    path: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    def as_json(self) -> dict[str, str | None]:
        return asdict(self)


class InvalidInput(Exception):
    """An input was refused. Carries every problem found, so that all can be fixed at once."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def because(cls, code: str, message: str, path: str | None = None) -> "InvalidInput":
        return cls([Problem(code, message, path)])
