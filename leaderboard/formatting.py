"""How figures are written, on pages, in charts and in exports alike."""

from collections.abc import Sequence

NOT_REPORTED = "not reported"
MINUS = "\N{MINUS SIGN}"
# Rounds a half up, as Django's far slower floatformat does, so that the two never differ.
_HALF_UP = 1e-9


def one_decimal(figure: float) -> str:
    return f"{figure + _HALF_UP:.1f}"


def percent(figure: float | None) -> str:
    return NOT_REPORTED if figure is None else f"{one_decimal(figure)}%"


def count(figure: float) -> str:
    """A number of tasks, which is a fraction where it is a mean over runs."""
    return f"{figure + _HALF_UP:,.1f}".removesuffix(".0")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def interval(bounds: Sequence[float]) -> str:
    return f"{one_decimal(bounds[0])}\N{EN DASH}{one_decimal(bounds[1])}"


def signed(points: float) -> str:
    size = one_decimal(abs(points))
    return size if size == "0.0" else f"{'+' if points > 0 else MINUS}{size}"


def p_text(p_value: float) -> str:
    # Three places, or 0.046 and 0.054 would look alike.
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def printed_dollars(amount: float) -> float:
    return round(amount, 3 if amount < 0.1 else 2)


def dollars(amount: float) -> str:
    if amount < 0.0005:
        return "under $0.001" if amount else "$0"
    return f"${amount:.3f}" if amount < 0.1 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{count(seconds / 60)} min" if seconds < 5400 else f"{count(seconds / 3600)} h"


def time_limit(seconds: int) -> str:
    """Exact, in the largest unit that divides it."""
    size, unit = next(each for each in _UNITS if seconds % each[0] == 0)
    return counted(seconds // size, unit)


_UNITS = ((3600, "hour"), (60, "minute"), (1, "second"))


def tokens(number: float) -> str:
    if number >= 999_500:
        return f"{count(number / 1e6)}M"
    return f"{number / 1e3:.0f}k" if number >= 10_000 else f"{number:,.0f}"


def words(identifier: str) -> str:
    return identifier.replace("_", " ")


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
