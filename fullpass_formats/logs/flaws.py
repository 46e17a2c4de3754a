"""Note what a log's figures had to do without, so that no loss is silent."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from fullpass_formats.limits import size_in_words
from fullpass_formats.logs import values
from fullpass_formats.problems import Problem, ProblemList

# A harness's own notices may start with a bracket, as "[warn]" does.
_STARTS_LIKE_JSON = re.compile(r"[\s\ufeff]*+(?:\[\s*+)?\{")
_COUNT_KEY = re.compile(
    r"\w{1,60}(?:_t|T)okens|input|output|reasoning|read|write|cached|thoughts|prompt|candidates"
    r"|api_calls"
)
_AMOUNT_KEY = re.compile(r"(?:total_|instance_)?cost(?:_usd)?|totalCost|duration_ms")
_LONGEST_SHOWN = 40


def starts_like_json(text: str) -> bool:
    return bool(_STARTS_LIKE_JSON.match(text))


class Flaws:
    """Keeps the first flaw of each kind and counts the rest, since a log may be endless."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def damaged_line(self, line: int) -> None:
        self._note("damaged_log_line", f"Line {line} is not valid JSON")

    def long_line(self, line: int, limit: int) -> None:
        cause = f"Line {line} is over {size_in_words(limit)}, the limit on JSON size"
        self._note("long_log_line", cause)

    def check_figures(self, holders: Iterable[object], source: str, line: int) -> None:
        """`holders` were parsed from `source`, which starts on that line."""
        for holder in holders:
            for key, value in values.record(holder).items():
                if value is None or _is_usable(key, value):
                    continue
                shown, cause = _as_json(value), ""
                # Only the first is told, and finding a line means searching the whole source.
                if "bad_log_figure" not in self._first:
                    place = line + _lines_before(key, shown, source)
                    cause = (
                        f'Line {place} gives "{key}" as {shown[:_LONGEST_SHOWN]}, which is not '
                        f"a plain {'whole ' if _COUNT_KEY.fullmatch(key) else ''}number in range"
                    )
                self._note("bad_log_figure", cause)

    def warnings(self, name: str) -> list[Problem]:
        warnings = ProblemList()
        for code, cause in self._first.items():
            more = self._counts[code] - 1
            passed = f"It and {more:,} more like it were" if more else "It was"
            message = (
                f"{cause}. {passed} skipped, so the figures may be too low. "
                "Save the harness's output whole and unchanged."
            )
            warnings.add(code, message, name)
        return warnings.listed()

    def _note(self, code: str, cause: str) -> None:
        self._first.setdefault(code, cause)
        self._counts[code] += 1


def _is_usable(key: str, value: object) -> bool:
    if _COUNT_KEY.fullmatch(key) or (key == "duration_ms" and isinstance(value, str)):
        return values.count(value) is not None
    return not _AMOUNT_KEY.fullmatch(key) or values.amount(value) is not None


def _as_json(value: object) -> str:
    return (
        json.dumps(value, ensure_ascii=False) if isinstance(value, str) else values.as_text(value)
    )


def _lines_before(key: str, shown: str, source: str) -> int:
    start = re.escape(shown[:_LONGEST_SHOWN])
    label = rf'"{re.escape(key)}"\s*+:\s*+'
    found = re.search(label + start, source) or re.search(label, source)
    return source.count("\n", 0, found.start()) if found else 0
