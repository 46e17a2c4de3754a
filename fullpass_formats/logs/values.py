"""Take values out of parsed JSON that may hold anything. What does not fit is unknown."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from fullpass_formats.control_characters import storable
from fullpass_formats.logs.events import Spent
from fullpass_formats.runs.effort import MAX_FIGURE

Record = dict[str, Any]

_NUMBER = re.compile(r"[0-9]++(\.[0-9]++)?([eE][-+]?[0-9]++)?")
_GROUPED = re.compile(r"[0-9]{1,3}\.[0-9]{3}")
_LONGEST_NAME = 200
# A clock that says otherwise was never set.
_YEARS = range(2020, 2200)


def parsed(source: str) -> Any:
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return None


def record(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def records(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return storable(value) if isinstance(value, str) else ""


def name(value: Any) -> str:
    return text(value)[:_LONGEST_NAME].strip()


def prose(content: Any) -> str:
    """Text that is given whole, or as a list of parts of which only some are text."""
    parts = (text(part.get("text")) for part in records(content))
    return text(content) or "\n".join(filter(None, parts))


def as_text(value: Any) -> str:
    try:
        return text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    except RecursionError:
        return "(nested too deeply to show)"


def amount(value: Any) -> float | None:
    value = _unquoted(value)
    return value if type(value) in (int, float) and 0 <= value <= MAX_FIGURE else None


def seconds(milliseconds: Any) -> float | None:
    number = count(milliseconds) if isinstance(milliseconds, str) else amount(milliseconds)
    return number / 1000 if number else None


def count(value: Any) -> int | None:
    # In quotes, "1.000" may mean a thousand.
    if isinstance(value, str) and _GROUPED.fullmatch(value.strip()):
        return None
    number = amount(value)
    return int(number) if number is not None and number == int(number) else None


def moment(value: Any) -> datetime | None:
    """From ISO 8601, or milliseconds since 1970."""
    value = _unquoted(value)
    try:
        if type(value) in (int, float):
            time = datetime.fromtimestamp(value / 1000, UTC)
        else:
            time = datetime.fromisoformat(name(value))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return time if time.year in _YEARS else None


def _unquoted(value: Any) -> Any:
    """Some exporters write every number as a string."""
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value.strip()) else value


def known(**figures: float | None) -> dict[str, float]:
    return {key: figure for key, figure in figures.items() if figure is not None}


def tokens(
    given: Any, cache_read: Any, cache_write: Any, output: Any, *, includes_cache: bool
) -> dict[str, float]:
    """`includes_cache` is whether the input, as `given`, counts the cached tokens too."""
    fresh, read, written = count(given), count(cache_read), count(cache_write)
    cached = (read or 0) + (written or 0)
    # An input smaller than its cached part cannot include it, whatever the format says.
    if includes_cache and fresh is not None and fresh >= cached:
        fresh -= cached
    return known(fresh_input=fresh, cache_read=read, cache_write=written, output=count(output))


class RunningTotal:
    """Turns a total that is reported again and again into what each report adds."""

    def __init__(self) -> None:
        self._last: Spent = {}

    def growth(self, total: Spent) -> dict[str, float]:
        if not any(total.values()):
            return {}
        # A total that falls was started anew, as when a conversation is resumed.
        last = self._last if sum(total.values()) >= sum(self._last.values()) else {}
        self._last = total
        return {key: max(0, figure - last.get(key, 0)) for key, figure in total.items()}
