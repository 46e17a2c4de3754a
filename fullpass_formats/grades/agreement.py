"""How far two graders agree, beyond what chance would give."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

Label = TypeVar("Label", bound=Hashable)


def cohen_kappa(pairs: Iterable[tuple[Hashable, Hashable]]) -> float | None:
    """Unweighted kappa. None with no pairs, or if both graders only ever gave one same label."""
    return kappa_of_counts(Counter(pairs))


def kappa_of_counts(pairs: Mapping[tuple[Label, Label], int]) -> float | None:
    """The same, from how often each pair of labels was given."""
    total = sum(pairs.values())
    first: Counter[Label] = Counter()
    second: Counter[Label] = Counter()
    for (a, b), count in pairs.items():
        first[a] += count
        second[b] += count
    # Both are scaled by total², so that the test for zero is exact.
    observed = total * sum(count for (a, b), count in pairs.items() if a == b)
    by_chance = sum(count * second[label] for label, count in first.items())
    if by_chance == total**2:
        return None
    return (observed - by_chance) / (total**2 - by_chance)
