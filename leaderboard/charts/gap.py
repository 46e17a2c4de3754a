"""The gap between criterion coverage and full-task completion: a dumbbell for each row."""

from collections.abc import Mapping, Sequence

from django.template.defaultfilters import floatformat

from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    MAX_ROWS,
    STRONG_RULE,
    Chart,
    Plot,
    Spec,
    axis,
    line,
    points,
    row_annotations,
    row_axis,
    row_pixels,
)
from leaderboard.charts.labels import Subject
from leaderboard.models import Entry

MARGIN = {"l": 0, "r": 0, "t": 0, "b": 28}
# Room for a figure beside a mark at 0 or at 100, even on a phone.
X_RANGE = (-13, 118)


def gap_chart(entries: Sequence[Entry], floor: Mapping[str, float] | None = None) -> Chart | None:
    """None where no row reports coverage."""
    reported = [(entry, entry.strict) for entry in entries if entry.strict is not None][:MAX_ROWS]
    if not reported:
        return None
    subjects = [Subject.of(entry) for entry, _ in reported]
    labels = [subject.label() for subject in subjects]
    hovers = [subject.hover() for subject in subjects]
    completion = [entry.full_pass for entry, _ in reported]
    coverage = [strict for _, strict in reported]
    description = "A task counts as complete only when every one of its criteria passes."
    if len(labels) < len(entries):
        description += f" Shown: the first {len(labels)} rows of this page that report coverage."
    pixels = row_pixels(labels, 50)
    layout = {
        "margin": MARGIN,
        "xaxis": axis(*X_RANGE, tickvals=[0, 25, 50, 75, 100], ticksuffix="%"),
        "yaxis": row_axis(len(labels), pixels, below=18),
        "annotations": row_annotations(labels, lift=9),
    }
    if floor:
        description += " The dotted line is the coverage of the starting apps, untouched."
        layout["shapes"] = [_floor_line(floor["strict"])]
    traces = [
        _bars(completion, coverage),
        _marks("Full-task completion", completion, hovers, COMPLETION, "circle", "left"),
        _marks("Criterion coverage", coverage, hovers, COVERAGE, "diamond", "right"),
    ]
    return Chart(
        id="gap",
        title="Meeting criteria is not finishing tasks",
        description=description,
        plots=[Plot("gap", pixels * len(labels) + MARGIN["b"], traces, layout)],
        legend=[("completion", "Full-task completion"), ("coverage", "Criterion coverage")],
    )


def _floor_line(coverage: float) -> Spec:
    style = {"color": COVERAGE, "width": 1.5, "dash": "dot"}
    span = {"x0": coverage, "x1": coverage, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "layer": "below", "line": style, **span}


def _bars(starts: list[float], ends: list[float]) -> Spec:
    xs = [x for pair in zip(starts, ends, strict=True) for x in (*pair, None)]
    ys = [y for row in range(len(starts)) for y in (row, row, None)]
    return line(xs, ys, color=STRONG_RULE, width=2)


def _marks(
    metric: str, values: list[float], hovers: list[str], colour: str, symbol: str, side: str
) -> Spec:
    return points(values, range(len(values)), hovers, color=colour, symbol=symbol, size=12) | {
        "mode": "markers+text",
        "name": metric,
        "text": [floatformat(value, 1) for value in values],
        "textposition": f"middle {side}",
        "textfont": {"color": colour},
    }
