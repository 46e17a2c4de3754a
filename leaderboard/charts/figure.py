"""What every chart shares. A colour is a CSS token, which the browser resolves for its theme."""

import html
from dataclasses import dataclass
from typing import Any

from django.utils.text import Truncator

from leaderboard.models import Entry

INK, MUTED, RULE, SURFACE = "var(--ink)", "var(--muted)", "var(--rule)", "var(--surface)"
STRONG_RULE, COMPLETION, COVERAGE = "var(--rule-strong)", "var(--completion)", "var(--coverage)"
CLEAR = "rgba(0,0,0,0)"
NAME_CHARACTERS = 26

BASE_LAYOUT = {
    "font": {"family": "var(--sans)", "size": 13, "color": INK},
    "paper_bgcolor": CLEAR,
    "plot_bgcolor": CLEAR,
    "hoverlabel": {"bgcolor": SURFACE, "bordercolor": STRONG_RULE, "font": {"color": INK}},
    "hovermode": "closest",
    # A finger on a chart scrolls the page.
    "dragmode": False,
    "showlegend": False,
}


@dataclass(frozen=True)
class Chart:
    """Drawn by templates/components/chart.html. `id` is unique on its page."""

    id: str
    title: str
    description: str
    height: int
    traces: list[dict[str, Any]]
    layout: dict[str, Any]

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": BASE_LAYOUT | self.layout}


def plain(text: str) -> str:
    """Plotly reads tags, links among them, in any label. It does not decode &quot;."""
    return html.escape(text, quote=False)


def entry_label(entry: Entry) -> str:
    """A row's name in a chart: never the model without its harness."""
    model, harness = (
        plain(Truncator(str(name)).chars(NAME_CHARACTERS))
        for name in (entry.model, entry.harness_version)
    )
    settings = plain(", ".join(str(value).replace("_", " ") for value in entry.settings.values()))
    return f"<b>{model}</b> in {harness}" + (f" ({settings})" if settings else "")
