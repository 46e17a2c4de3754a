"""Full-task completion against cost, time or tokens, with the Pareto front."""

from collections.abc import Sequence
from math import log10
from typing import NamedTuple

from leaderboard.charts.figure import (
    COMPLETION,
    STRONG_RULE,
    Chart,
    ChartTable,
    Plot,
    Spec,
    axis,
    line,
    named_height,
    percent_axis,
    points,
    sentences,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, point_names, shared_harness_note
from leaderboard.formatting import counted
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.statistics.ranks import pareto_front

SOURCES = {
    "parsed": "read from logs",
    "declared": "declared by the submitter",
    "mixed": "partly read from logs, partly declared",
    None: "quoted",
}
# From this ratio between the largest figure and the smallest, the axis is logarithmic.
WIDE_RANGE = 12


class Charted(NamedTuple):
    id: str
    caveat: str


CHARTED = {
    spending.COST: Charted("cost", "Costs are at the prices of each run's day."),
    "seconds_per_task": Charted("time", "Time depends on the machine and the provider's load."),
    "tokens_per_task": Charted(
        "tokens", "Tokens are not a price: models charge different rates, and less for the cache."
    ),
}


def measures_of(entries: Sequence[Entry]) -> list[str]:
    """Those that two rows give: one point alone shows no trade-off."""
    return [key for key in CHARTED if sum(key in entry.effort for entry in entries) > 1]


def effort_charts(entries: Sequence[Entry], most: int) -> list[Chart]:
    """The front is among all these rows, and is drawn before any other."""
    return [_chart(entries, key, most) for key in measures_of(entries)]


def _chart(entries: Sequence[Entry], key: str, most: int) -> Chart:
    measure, charted = spending.MEASURES[key], CHARTED[key]
    spent = {entry: found for entry in entries if (found := spending.spent(entry, key))}
    whole = [entry for entry, found in spent.items() if found.is_comparable]
    front = [whole[at] for at in pareto_front([(spent[e].amount, e.full_pass) for e in whole])]
    chosen = set(list(dict.fromkeys([*front, *spent]))[:most])
    drawn = [entry for entry in spent if entry in chosen]

    subjects, lines, hovers, sources = [Subject.of(entry) for entry in drawn], [], [], set()
    for entry, subject in zip(drawn, subjects, strict=True):
        found, source = spent[entry], SOURCES[entry.effort.get("source")]
        sources.add(source)
        place = "yes" if entry in front else "no" if found.is_comparable else "not counted"
        lines.append(
            (subject, [str(found), "; ".join(filter(None, [source, found.caveat])), place])
        )
        hovers.append(subject.hover(f"{measure}: {found}", source, found.caveat))
    xs, ys = [spent[entry].amount for entry in drawn], [entry.full_pass for entry in drawn]
    edge = [entry for entry in front if entry in chosen]
    traces = [
        line(
            [spent[entry].amount for entry in edge],
            [entry.full_pass for entry in edge],
            color=COMPLETION,
            width=1.5,
            shape="hv",
        ),
        points(xs, ys, hovers, color=[COMPLETION if e in front else STRONG_RULE for e in drawn]),
    ]
    tags = list(zip(xs, ys, point_names(subjects), strict=True))
    # Names are placed in this order, so where room is short the front gets them.
    front_first = sorted(range(len(drawn)), key=lambda at: drawn[at] not in front)
    layout = tagged_layout(
        _spent_axis(xs, measure),
        percent_axis(ys, "Full-task completion"),
        [tags[at] for at in front_first],
    )
    return Chart(
        charted.id,
        f"Completion against {charted.id}",
        sentences(
            "Up and to the left is better. The line joins the rows that no other beats on both "
            "(the Pareto front).",
            shared_harness_note(subjects),
        ),
        [Plot(charted.id, named_height(len(drawn)), traces, layout)],
        ChartTable([str(measure), "Source", "Unbeaten"], lines),
        legend=[("completion", "No other row beats it on both"), ("other", "Another row does")],
        notes=sentences(
            charted.caveat,
            f"The figures are {' or '.join(sorted(sources))}.",
            spending.estimate_note(drawn),
            "A row with a figure for too few tasks is kept off the line."
            if len(whole) < len(spent)
            else "",
            f"Left out, with no figure for {charted.id}: {counted(unknown, 'row')}."
            if (unknown := len(entries) - len(spent))
            else "",
        ),
    )


def _spent_axis(amounts: Sequence[float], measure: spending.Measure) -> Spec:
    least, most = min(amounts), max(amounts) or 1
    if least and most / least >= WIDE_RANGE:
        steps = (step * 10.0**power for power in range(-4, 13) for step in (1, 3))
        low, high, kind = log10(least) - 0.15, log10(most) + 0.2, "log"
        ticks = [tick for tick in steps if low <= log10(tick) <= high]
        title = f"{measure}, on a logarithmic scale"
    else:
        low, high, kind, title = -most / 25, most * 1.15, "linear", str(measure)
        steps = (step * 10.0**power for power in range(-4, 13) for step in (1, 2, 5))
        apart = next(step for step in steps if high / step <= 5)
        ticks = [apart * at for at in range(1 + int(high / apart))]
    return axis(
        low, high, title, type=kind, tickvals=ticks, ticktext=list(map(measure.write, ticks))
    )
