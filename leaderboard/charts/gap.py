"""The gap between criterion coverage and full-task completion: a dumbbell for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.template.defaultfilters import floatformat

from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    MUTED,
    RULE,
    STRONG_RULE,
    Chart,
    entry_label,
)
from leaderboard.models import Entry

MAX_ROWS = 20
ROW_PIXELS = 50
MARGIN = {"l": 0, "r": 0, "t": 32, "b": 28}
# Room for a figure beside a mark at 0 or at 100, even on a phone.
X_RANGE = [-13, 116]


def gap_chart(entries: Sequence[Entry], floor: Mapping[str, float] | None = None) -> Chart | None:
    """None where no row reports coverage."""
    reported = [(entry, entry.strict) for entry in entries if entry.strict is not None]
    if not reported:
        return None
    labels = [entry_label(entry) for entry, _ in reported[:MAX_ROWS]]
    completion = [entry.full_pass for entry, _ in reported[:MAX_ROWS]]
    coverage = [strict for _, strict in reported[:MAX_ROWS]]
    description = "A task counts as complete only when every one of its criteria passes."
    if len(labels) < len(entries):
        description += f" Shown: the first {len(labels)} rows of this page that report coverage."
    layout = _layout(labels)
    if floor:
        description += " The dotted line is the coverage of the starting apps, untouched."
        layout["shapes"] = [_floor_line(floor["strict"])]
    return Chart(
        id="gap",
        title="Meeting criteria is not finishing tasks",
        description=description,
        height=ROW_PIXELS * len(labels) + MARGIN["t"] + MARGIN["b"],
        traces=[
            _bars(completion, coverage),
            _marks("Full-task completion", completion, labels, COMPLETION, "circle", "left"),
            _marks("Criterion coverage", coverage, labels, COVERAGE, "diamond", "right"),
        ],
        layout=layout,
    )


def _floor_line(coverage: float) -> dict[str, Any]:
    line = {"color": COVERAGE, "width": 1.5, "dash": "dot"}
    span = {"x0": coverage, "x1": coverage, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "layer": "below", "line": line, **span}


def _bars(starts: list[float], ends: list[float]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": [x for pair in zip(starts, ends, strict=True) for x in (*pair, None)],
        "y": [y for row in range(len(starts)) for y in (row, row, None)],
        "line": {"color": STRONG_RULE, "width": 2},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _marks(
    metric: str, values: list[float], labels: list[str], colour: str, symbol: str, side: str
) -> dict[str, Any]:
    # Rounded as the table rounds, so that the two never differ in the last digit.
    figures = [floatformat(value, 1) for value in values]
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": metric,
        "x": values,
        "y": list(range(len(values))),
        "marker": {"color": colour, "size": 11, "symbol": symbol},
        "text": figures,
        "textposition": f"middle {side}",
        "textfont": {"color": colour},
        "hovertext": [
            f"{label}<br>{metric}: {figure}%" for label, figure in zip(labels, figures, strict=True)
        ],
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _layout(labels: list[str]) -> dict[str, Any]:
    return {
        "margin": MARGIN,
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1,
            "yanchor": "bottom",
            "font": {"size": 12},
            # One metric is never shown without the other.
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "xaxis": {
            "range": X_RANGE,
            "tickvals": [0, 25, 50, 75, 100],
            "ticksuffix": "%",
            "tickfont": {"color": MUTED, "size": 12},
            "gridcolor": RULE,
            "zeroline": False,
            "fixedrange": True,
        },
        "yaxis": {"range": [len(labels) - 0.7, -0.7], "visible": False, "fixedrange": True},
        # Above each dumbbell, not beside it, which would leave a phone no room for the plot.
        "annotations": [
            {
                "text": label,
                "xref": "paper",
                "x": 0,
                "xanchor": "left",
                "y": row,
                "yshift": 19,
                "showarrow": False,
                "bgcolor": "var(--paper)",
            }
            for row, label in enumerate(labels)
        ],
    }
