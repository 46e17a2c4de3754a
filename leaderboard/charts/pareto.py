"""Full-task completion against tokens or cost, with the Pareto front."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.template.defaultfilters import floatformat

from leaderboard.charts.figure import (
    COMPLETION,
    MAX_ROWS,
    STRONG_RULE,
    Chart,
    NoChart,
    Plot,
    Table,
    axis,
    keyed_height,
    line,
    percent_axis,
    points,
    sentences,
    shown_note,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, letter
from leaderboard.models import Entry, TaskSet
from leaderboard.statistics.ranks import comparable

SOURCES = {
    "parsed": "parsed from logs",
    "declared": "declared by the submitter",
    "mixed": "partly parsed, partly declared",
    None: "cited",
}


@dataclass(frozen=True)
class Measure:
    key: str
    id: str
    name: str
    digits: str
    tick_format: str
    caveat: str


TOKENS = Measure(
    key="tokens_per_task",
    id="tokens",
    name="Tokens per task",
    digits="0g",
    tick_format="~s",
    caveat="Tokens are not a price: models charge different rates, and less for cached tokens.",
)
COST = Measure(
    key="cost_per_task",
    id="cost",
    name="Cost per task, US$",
    digits="3g",
    tick_format="$~r",
    caveat="Costs are as each run gave them, at the prices of its day.",
)


def pareto_front(figures: Sequence[tuple[float, float]]) -> list[int]:
    """Positions of the (spent, score) pairs that no other beats, the cheapest first."""
    pairs = [(spent, comparable(score)) for spent, score in figures]
    order = sorted(range(len(pairs)), key=lambda at: (pairs[at][0], -pairs[at][1]))
    front: list[int] = []
    for (_, score), equals in groupby(order, key=pairs.__getitem__):
        if not front or score > pairs[front[-1]][1]:
            front += equals
    return front


def effort_charts(
    entries: Sequence[Entry], by_track: Mapping[TaskSet, Sequence[Entry]]
) -> list[Chart | NoChart]:
    """A chart for each measure that some row gives."""
    if measures := _measures(entries):
        return [_chart(entries, measure) for measure in measures]
    tracks = [(track.key, track.name) for track, rows in by_track.items() if _measures(rows)]
    reason = (
        "No row gives tokens or cost for this set of tasks. They are given by track:"
        if tracks
        else "No row gives tokens or cost. They appear once a run has logs or declares them."
    )
    return [NoChart(TOKENS.id, "Completion against tokens or cost", reason, tracks)]


def _measures(entries: Sequence[Entry]) -> list[Measure]:
    return [m for m in (TOKENS, COST) if any(m.key in entry.effort for entry in entries)]


def _gap_in(entry: Entry, measure: Measure) -> str:
    """Empty where the figure is known for every attempt."""
    known, attempts = (
        entry.effort.get("known_for", {}).get(measure.key),
        entry.effort.get("attempts"),
    )
    return f"known for {known} of {attempts} attempts" if known != attempts else ""


def _chart(entries: Sequence[Entry], measure: Measure) -> Chart:
    figures = {
        at: (entry.effort[measure.key], entry.full_pass)
        for at, entry in enumerate(entries)
        if measure.key in entry.effort
    }
    # A mean over a few cheap tasks would put any row on the front.
    whole = [at for at in figures if not _gap_in(entries[at], measure)]
    front = [whole[at] for at in pareto_front([figures[at] for at in whole])]
    drawn = sorted(list(dict.fromkeys([*front, *figures]))[:MAX_ROWS])

    lines, hovers, sources = [], [], set()
    for at in drawn:
        subject, gap = Subject.of(entries[at]), _gap_in(entries[at], measure)
        spent = floatformat(figures[at][0], measure.digits)
        source = SOURCES[entries[at].effort.get("source")]
        sources.add(source)
        standing = "yes" if at in front else "not counted" if gap else "no"
        lines.append((subject, [spent, f"{source}; {gap}" if gap else source, standing]))
        hovers.append(subject.hover(f"{measure.name}: {spent}", source, gap))
    xs, ys = ([figures[at][part] for at in drawn] for part in (0, 1))
    edge = [figures[at] for at in front if at in drawn]
    most = max(xs) or 1
    traces = [
        line([x for x, _ in edge], [y for _, y in edge], color=COMPLETION, width=1.5, shape="hv"),
        points(xs, ys, hovers, color=[COMPLETION if at in front else STRONG_RULE for at in drawn]),
    ]
    layout = tagged_layout(
        axis(-most / 25, most * 1.12, measure.name, tickformat=measure.tick_format, nticks=6),
        percent_axis(ys, "Full-task completion"),
        zip(xs, ys, map(letter, drawn), strict=True),
    )
    return Chart(
        measure.id,
        f"Completion against {measure.id}",
        sentences(
            "On the Pareto front, no other row finishes as much for less, or more for the same.",
            measure.caveat,
            f"The figures are {' or '.join(sorted(sources))}.",
            "Rows with a figure for only some tasks are kept off the front."
            if len(whole) < len(figures)
            else "",
            shown_note(len(drawn), len(entries), f"the front and the first that give {measure.id}"),
        ),
        [Plot(measure.id, keyed_height(len(drawn)), traces, layout)],
        Table([measure.name, "Source", "On the front"], lines),
        legend=[("completion", "On the Pareto front"), ("other", "Not on it")],
        key=[(letter(at), Subject.of(entries[at])) for at in drawn],
    )
