"""How a curated benchmark's tasks were chosen: a bar for each step."""

from dataclasses import dataclass

from fullpass_formats.benchmarks.tasks import Funnel
from leaderboard.charts.figure import (
    COMPLETION,
    INK,
    Chart,
    Plot,
    axis,
    row_annotations,
    row_axis,
    sentences,
)
from leaderboard.models import BenchmarkVersion

STEPS = {
    "queries": "Queries in the logs",
    "deduplicated": "After removing duplicates",
    "filtered": "After the five filters",
    "selected": "Selected by rank",
    "recovered": "Starting app recovered",
    "written": "Written as draft tasks",
}
ROW_PIXELS = 48


@dataclass(frozen=True)
class FunnelChart:
    chart: Chart
    # Each step's name, the number left, and that as a percentage of the queries.
    steps: list[tuple[str, int, float]]


def funnel_chart(version: BenchmarkVersion) -> FunnelChart | None:
    if not version.funnel:
        return None
    funnel = Funnel.model_validate(version.funnel)
    left = {name: n for key, name in STEPS.items() if (n := getattr(funnel, key)) is not None}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(left.values()),
        "y": list(range(len(left))),
        "width": 0.36,
        "marker": {"color": COMPLETION},
        "text": [f"{count:,}" for count in left.values()],
        "textposition": "outside",
        "textfont": {"color": INK},
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    layout = {
        "margin": {"l": 0, "r": 64, "t": 0, "b": 0},
        "xaxis": axis(0, max(1, *left.values()), visible=False),
        "yaxis": row_axis(len(left), ROW_PIXELS, below=14),
        "annotations": row_annotations(list(left), lift=10),
    }
    plot = Plot("funnel", ROW_PIXELS * len(left), [bars], layout)
    return FunnelChart(
        Chart("funnel", "From conversations to tasks", _description(funnel), [plot]),
        [(name, count, 100 * count / max(1, funnel.queries)) for name, count in left.items()],
    )


def _description(funnel: Funnel) -> str:
    deciders = {
        "rules": "Rules filtered and ranked them.",
        "model": f"Rules filtered and ranked them, refined by {funnel.model or 'a model'}.",
    }
    share = funnel.failed_before_share
    return sentences(
        "The queries left after each step, as the benchmark's authors report them.",
        deciders.get(funnel.decided_by or "", ""),
        "" if share is None else f"Of those selected, {share:.1%} had failed before.",
    )
