"""What is wrong with an input, in words that its author can act on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from fullpass_formats.control_characters import with_controls_marked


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


MOST_LISTED = 100
_LONGEST_TEXT = 1000


class ProblemList:
    """Keeps the first problems and counts the rest, in text that is safe to store and print."""

    def __init__(self) -> None:
        self._kept: list[Problem] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, code: str, message: str, path: str | None = None) -> None:
        self._count += 1
        if self._count <= MOST_LISTED:
            self._kept.append(Problem(code, _printable(message), path and _printable(path)))

    def extend(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.add(problem.code, problem.message, problem.path)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a refusal raised in the block, and carry on after the block."""
        try:
            yield
        except InvalidInput as refusal:
            self.extend(refusal.problems)

    def listed(self) -> list[Problem]:
        unlisted = self._count - len(self._kept)
        if not unlisted:
            return list(self._kept)
        return [*self._kept, Problem("more_problems", f"{unlisted:,} more are not listed.")]

    def refuse_if_any(self) -> None:
        if self._count:
            raise InvalidInput(self.listed())


def _printable(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 3 :]}"
    return with_controls_marked(text)
