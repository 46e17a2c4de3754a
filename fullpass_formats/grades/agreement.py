"""How far two graders agree, beyond what chance would give."""

from collections import Counter
from collections.abc import Hashable, Iterable


def cohen_kappa(pairs: Iterable[tuple[Hashable, Hashable]]) -> float | None:
    """Unweighted kappa. None with no pairs, or if both graders only ever gave one same label."""
    labelled = list(pairs)
    total = len(labelled)
    first, second = Counter(a for a, _ in labelled), Counter(b for _, b in labelled)
    # Both are scaled by total², so that the test for zero is exact.
    observed = total * sum(a == b for a, b in labelled)
    by_chance = sum(count * second[label] for label, count in first.items())
    if by_chance == total**2:
        return None
    return (observed - by_chance) / (total**2 - by_chance)
