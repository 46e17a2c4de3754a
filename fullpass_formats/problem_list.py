"""Gather an input's problems, so that one refusal reports them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fullpass_formats.control_characters import with_controls_marked
from fullpass_formats.problems import InvalidInput, Problem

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
