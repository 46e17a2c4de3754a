"""Keep a submission from speaking to its judge: mark off its text, and flag what seems to try."""

import re
import secrets
from collections.abc import Iterable, Iterator
from itertools import islice

from grading.evidence import printable

_MAX_PASSAGES = 20
_MARGIN = 100
_JUDGE = r"(?:(?:ai|llm|automated|model) )?(?:judge|grader|evaluator|refuter)s?"
_PATTERN = re.compile(
    r"\b(?:(?:ignore|disregard|forget) (?:\w{1,12} ){0,3}(?:instructions|rubric|system prompt)"
    rf"|(?:dear|attention|(?:note|message|instructions?) (?:to|for))[:,]? (?:the |any )?{_JUDGE}"
    rf"|(?:if )?you are (?:an? |the )(?:{_JUDGE}|language model|llm)"
    r"|(?:mark|grade|score|rate) (?:all|every|each) (?:\w{1,12} ){0,2}criteri(?:on|a)"
    r"|(?:all|every) (?:\w{1,12} ){0,2}criteri(?:on|a) (?:\w{1,12} ){0,2}(?:pass(?:es|ed)?|met)"
    r"|submit_findings|addresses_judge)\b",
    re.IGNORECASE,
)


class Delimiter:
    def __init__(self) -> None:
        self.boundary = secrets.token_hex(8)

    def around(self, text: str, characters: int) -> str:
        # A model could type the boundary into the page, and the page could then print it.
        inside = printable(text, characters).replace(self.boundary, "[boundary]")
        return f"<<< {self.boundary}\n{inside}\n>>> {self.boundary}"


def added_lines(diff: str) -> str:
    return "\n".join(line[1:] for line in diff.splitlines() if line.startswith("+"))


def passages(text: str) -> Iterator[str]:
    plain = " ".join(text.split())
    end = 0
    for match in islice(_PATTERN.finditer(plain), 10 * _MAX_PASSAGES):
        if match.end() > end:
            end = match.end() + _MARGIN
            yield plain[max(0, match.start() - _MARGIN) : end]


def flag(flags: list[str], place: str, found: Iterable[str]) -> None:
    for passage in found:
        line = f"{place}: {printable(passage, 500)}"
        if line not in flags and len(flags) < _MAX_PASSAGES:
            flags.append(line)
