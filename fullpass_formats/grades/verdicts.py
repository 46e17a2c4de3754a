"""Verdicts on criteria, and the ways a task can end."""

from collections.abc import Iterable
from enum import StrEnum

# A verifier's tests are known only once it has run. Until then, this criterion stands for them.
FULL_REWARD = "The verifier gives full reward."


class Verdict(StrEnum):
    PASS = "PASS"
    PARTIAL = "PARTIAL"
    FAIL = "FAIL"


class Outcome(StrEnum):
    """LEFT_OUT counts in no figure. Every other outcome but GRADED scores zero."""

    GRADED = "graded"
    MISSING = "missing"
    BUILD_FAILED = "build_failed"
    APP_TIMEOUT = "app_timeout"
    OVER_CAP = "over_cap"
    ERRORED = "errored"
    LEFT_OUT = "left_out"


# Stored in the database, so these letters never change. H is for half credit.
_LETTERS = {Verdict.FAIL: "F", Verdict.PARTIAL: "H", Verdict.PASS: "P"}
_BY_LETTER = {letter: verdict for verdict, letter in _LETTERS.items()}
_WORST_FIRST = list(_LETTERS)


def lower_of(first: Verdict, second: Verdict) -> Verdict:
    return min(first, second, key=_WORST_FIRST.index)


def encode(verdicts: Iterable[Verdict]) -> str:
    """One letter per criterion, in order."""
    return "".join(_LETTERS[verdict] for verdict in verdicts)


def decode(letters: str) -> list[Verdict]:
    return [_BY_LETTER[letter] for letter in letters]
