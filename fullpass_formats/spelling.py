"""Keys in any letter case or spacing, and suggestions for a misspelt word."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any


def key_speller(fields: Iterable[str]) -> Callable[[Any], Any]:
    """A function that spells an object's keys as `fields` does, and leaves out its nulls."""
    by_bare = {_bare(field): field for field in fields}

    def spell(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        spelled = {}
        for key, item in value.items():
            field = by_bare.get(_bare(key), key)
            if field in spelled:
                raise ValueError(f'has the key "{field}" twice, spelled in two ways')
            if item is not None:
                spelled[field] = item
        return spelled

    return spell


def field_of(value: Mapping[str, Any], field: str) -> Any:
    """Look a key up however it is spelled, before the value's shape is known."""
    wanted = _bare(field)
    return next((item for key, item in value.items() if _bare(key) == wanted), None)


def closest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests what a misspelt word meant; or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1)
    return f' Did you mean "{by_folded[matches[0]]}"?' if matches else ""


# An import may hold the same few keys a million times.
@lru_cache(maxsize=4096)
def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()
