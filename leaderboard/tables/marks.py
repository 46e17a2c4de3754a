"""The marks that tables draw for a row's scores. They hold only numbers, so need no escaping."""

from markupsafe import Markup

from leaderboard.formatting import percent
from leaderboard.models import Entry


def bars(entry: Entry) -> Markup:
    """Both metrics on one scale from 0 to 100, with their intervals. Figures are beside it."""
    coverage = (
        "" if entry.strict is None else f'<i class="met" style="--met:{entry.strict:.1f}"></i>'
    )
    if entry.strict_interval:
        coverage += f'<i class="whisker coverage" style="{_bounds(entry.strict_interval)}"></i>'
    style = f"--done:{entry.full_pass:.1f};{_bounds(entry.full_pass_interval)}"
    return Markup(
        f'<span class="bars" aria-hidden="true" style="{style}">'
        f'{coverage}<i class="done"></i><i class="whisker"></i></span>'
    )


def _bounds(interval: list[float]) -> str:
    return f"--low:{interval[0]:.1f};--high:{interval[1]:.1f}"


def pair(entry: Entry) -> Markup:
    """As components/figure_pair.html. The harness must be named beside it."""
    coverage = f"<b>{percent(entry.strict)}</b> coverage"
    return Markup(
        f'<span class="pair"><span class="completion"><b>{percent(entry.full_pass)}</b> '
        f'completion</span> <span class="coverage">'
        f"{'coverage not reported' if entry.strict is None else coverage}</span></span>"
    )
