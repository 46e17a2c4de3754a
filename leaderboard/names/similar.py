"""Point out names that nearly equal another, since each would get a row of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from fullpass_formats.problems import Problem
from leaderboard.names.aliases import (
    Named,
    Tags,
    alias_keys,
    find_named,
    name_key,
    public_harnesses,
    public_models,
)

# A cloud's region and maker, as in Bedrock's us.anthropic.claude-...
_CLOUD_PREFIX = re.compile(r"^(?:[a-z]+\.){1,2}(?=[a-z]{3})")
_SUFFIX = re.compile(r"(?:-(?:v\d+-\d+|20\d\d-?\d\d-?\d\d|\d{4}|latest|preview|cli|agent))+$")
_MOST_NAMED = 5


def stem(name: str) -> str:
    """Without a gateway's prefix, a snapshot's date, the order of words, or dots in a version."""
    key = _SUFFIX.sub("", _CLOUD_PREFIX.sub("", name_key(name.rpartition("/")[2] or name)))
    words, numbers = re.findall(r"[^\W\d]+", key), re.findall(r"\d+", key)
    while numbers[1:] and numbers[-1] == "0":
        numbers.pop()
    return " ".join([*sorted(words), *numbers])


def similar_names(tags: Sequence[Tags]) -> list[Problem]:
    """Only names on a board are compared, as a private run may name an unannounced model."""
    return [
        *_hints("model", (each.model for each in tags), public_models()),
        *_hints("harness", (each.harness for each in tags), public_harnesses()),
    ]


def _hints(field: str, spellings: Iterable[str], public: QuerySet[Named]) -> list[Problem]:
    given: dict[str, dict[str, str]] = defaultdict(dict)
    for name in dict.fromkeys(spellings):
        given[stem(name)].setdefault(min(alias_keys(name), key=len), name)
    shown = defaultdict(list)
    for name in public.values_list("name", flat=True):
        shown[stem(name)].append(name)
    hints = []
    for key, names in given.items():
        if len(names) + len(shown[key]) < 2:
            continue
        if new := [name for name in names.values() if not find_named(public, name)]:
            alike = [f'"{name}" (on the board)' for name in shown[key]]
            alike += [f'"{name}"' for name in new[1:]]
            message = (
                f'"{new[0]}" nearly equals {", ".join(alike[:_MOST_NAMED])}, and each gets a row '
                f"of its own. If they are one {field}, use one name, or ask a maintainer to merge "
                "them."
            )
            hints.append(Problem("similar_name", message, field))
    return hints
