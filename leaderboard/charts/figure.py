"""What every chart shares. A colour is a CSS token, which the browser resolves for its theme."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from leaderboard.charts.labels import Subject

INK, MUTED, RULE, SURFACE = "var(--ink)", "var(--muted)", "var(--rule)", "var(--surface)"
STRONG_RULE, COMPLETION, COVERAGE = "var(--rule-strong)", "var(--completion)", "var(--coverage)"
PAPER, CLEAR = "var(--paper)", "rgba(0,0,0,0)"

Spec = dict[str, Any]

BASE_LAYOUT = {
    "font": {"family": "var(--sans)", "size": 13, "color": INK},
    "paper_bgcolor": CLEAR,
    "plot_bgcolor": CLEAR,
    "hoverlabel": {
        "bgcolor": SURFACE,
        "bordercolor": STRONG_RULE,
        "font": {"color": INK, "family": "var(--sans)", "size": 12},
        "align": "left",
    },
    "hovermode": "closest",
    # A finger on a chart scrolls the page.
    "dragmode": False,
    "showlegend": False,
}


@dataclass(frozen=True)
class Plot:
    """One Plotly figure. `id` is unique on its page. Those with a heading are drawn small."""

    id: str
    height: int
    traces: list[Spec]
    layout: Spec
    heading: str = ""
    note: str = ""
    # It takes a line to itself, above the plots of its parts.
    has_parts: bool = False

    @property
    def figure(self) -> Spec:
        return {"data": self.traces, "layout": BASE_LAYOUT | self.layout}


@dataclass(frozen=True)
class ChartTable:
    """Each line starts with its subject's model, harness and both metrics; `headings` follow."""

    headings: list[str]
    lines: list[tuple[Subject, list[str]]]


@dataclass(frozen=True)
class Chart:
    """Drawn by templates/components/chart.html."""

    id: str
    title: str
    description: str
    plots: list[Plot]
    table: ChartTable | None = None
    # Each mark's meaning: its CSS class in charts.css, and its name.
    legend: Sequence[tuple[str, str]] = ()
    # The small print, under the plots.
    notes: str = ""


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def named_height(rows: int) -> int:
    """More points need more room for their names."""
    return min(900, max(400, 260 + 11 * rows))


def shown_note(drawn: int, total: int, which: str) -> str:
    return f"Drawn: {drawn} of {total} rows, {which}." if drawn < total else ""


def axis(low: float, high: float, title: str = "", **options: Any) -> Spec:
    return {
        "range": [low, high],
        "title": {"text": title, "font": {"color": MUTED, "size": 12}, "standoff": 8},
        "tickfont": {"color": MUTED, "size": 12},
        "tickangle": 0,
        "gridcolor": RULE,
        "zeroline": False,
        "fixedrange": True,
        **options,
    }


def percent_axis(values: Iterable[float], title: str = "") -> Spec:
    """Spans the values with room for their labels, and has no tick outside 0 to 100."""
    ordered = sorted(values)
    room = max(2.0, (ordered[-1] - ordered[0]) / 10)
    low, high = ordered[0] - room, ordered[-1] + room
    step = next(step for step in (2, 5, 10, 20) if (high - low) / step <= 6.5)
    return axis(low, high, title, tickvals=list(range(0, 101, step)), ticksuffix="%")


def points(xs: Sequence[float], ys: Sequence[float | None], hovers: list[str], **mark: Any) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(xs),
        "y": list(ys),
        "marker": {"color": COMPLETION, "size": 11, "line": {"color": PAPER, "width": 1}, **mark},
        "hovertext": hovers,
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def line(xs: Sequence[float | None], ys: Sequence[float | None], **style: Any) -> Spec:
    """None breaks the line."""
    trace = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}
    return trace | {"x": list(xs), "y": list(ys), "line": style}


def tagged_layout(x: Spec, y: Spec, tags: Iterable[tuple[float, float, str]]) -> Spec:
    """Each tag names a point. charts.js places them, since only it knows the plot's width."""
    return {
        "margin": {"l": 58, "r": 8, "t": 8, "b": 46, "autoexpand": False},
        "xaxis": x,
        "yaxis": y,
        "meta": {"tags": [{"x": x, "y": y, "text": text} for x, y, text in tags]},
    }


def row_annotations(labels: Sequence[str], lift: int) -> list[Spec]:
    """Above each row's marks, not beside them, which would leave a phone no room for the plot."""
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "yshift": lift}
    style = {"align": "left", "showarrow": False, "bgcolor": PAPER, "borderpad": 0}
    return [{"text": label, "y": row, **place, **style} for row, label in enumerate(labels)]


def row_pixels(labels: Sequence[str], least: int) -> int:
    return least + 17 * max(label.count("<br>") for label in labels)


def row_axis(rows: int, pixels: int, below: int) -> Spec:
    """Runs downwards. Each row has `below` of its pixels under its marks, and its label above."""
    share = below / pixels
    return {"range": [rows - 1 + share, share - 1], "visible": False, "fixedrange": True}
