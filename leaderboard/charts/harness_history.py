"""A harness's completion, coverage and cost over its versions, with one model on one board."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

from fullpass_formats.runs.run_settings import settings_text
from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    MUTED,
    Chart,
    Plot,
    Spec,
    axis,
    line,
    percent_axis,
    points,
    sentences,
)
from leaderboard.charts.labels import Subject, plain, shorten
from leaderboard.models import Entry
from leaderboard.results import spending

# As many labels of this width as fit side by side on a phone.
MOST_TICKS, TICK_WIDTH = 5, 9


def versions_chart(id_: str, entries: Sequence[Entry], all_versions: int) -> Chart:
    """`entries` are in the order of their versions."""
    first = entries[0]
    labels = list(dict.fromkeys(entry.harness_version.label for entry in entries))
    ticks = list(range(len(labels)))[:: -ceil(len(labels) / MOST_TICKS)]
    names = [plain(shorten(labels[tick], TICK_WIDTH)) for tick in ticks]
    x = axis(-0.5, len(labels) - 0.5, "Harness version", tickvals=ticks, ticktext=names)
    x["ticklabeloverflow"] = "allow"
    layout = {"margin": {"l": 58, "r": 24, "t": 8, "b": 46, "autoexpand": False}, "xaxis": x}
    draw = partial(_traces, entries, labels)
    scores = draw(lambda entry: entry.strict, COVERAGE, "diamond")
    scores += draw(lambda entry: entry.full_pass, COMPLETION, "circle")
    y = percent_axis([0, 100])
    plots = [Plot(f"{id_}-scores", 280, scores, layout | {"yaxis": y}, "Completion and coverage")]
    cost = partial(spending.comparable_amount, key=spending.COST)
    if highest := max(cost(entry) or 0 for entry in entries):
        y = axis(0, 1.15 * highest, tickprefix="$", tickformat=".2f" if highest >= 0.05 else "")
        costs = draw(cost, MUTED, "square")
        plots.append(Plot(f"{id_}-cost", 280, costs, layout | {"yaxis": y}, "Cost per task"))
    version, settings = first.task_set.version, settings_text(first.settings)
    grader = f" ({first.grader})" if first.grader else ""
    has_hollow_marks = len(entries) > 1 and any(entry.pooled for entry in entries)
    return Chart(
        id_,
        f"{first.model}{f' ({settings})' if settings else ''} on {version.benchmark}",
        sentences(
            f"Benchmark version {version.label}. {first.get_provenance_display()}{grader}.",
            "A hollow mark has private runs." if has_hollow_marks else "",
            "A line joins one submitter's rows." if len({e.owner_id for e in entries}) > 1 else "",
            f"Drawn: the last {len(labels)} of {all_versions} versions."
            if len(labels) < all_versions
            else "",
        ),
        plots,
        legend=[("completion", "Full-task completion"), ("coverage", "Criterion coverage")],
    )


def source_of(entry: Entry) -> tuple[object, ...]:
    """A line joins only rows that the same people ran."""
    return entry.owner_id, entry.citation, entry.run_by_site


def _traces(
    entries: Sequence[Entry],
    labels: list[str],
    figure: Callable[[Entry], float | None],
    colour: str,
    symbol: str,
) -> list[Spec]:
    by_source = defaultdict(list)
    for entry in entries:
        by_source[source_of(entry)].append(entry)
    traces = []
    for rows in by_source.values():
        xs = [labels.index(entry.harness_version.label) for entry in rows]
        ys = list(map(figure, rows))
        symbols = [f"{symbol}-open" if entry.pooled else symbol for entry in rows]
        traces += [
            line(xs, ys, color=colour, width=2),
            points(
                xs, ys, list(map(_hover, rows)), color=colour, symbol=symbols, line={"width": 2}
            ),
        ]
    return traces


def _hover(entry: Entry) -> str:
    cost = spending.spent(entry, spending.COST)
    return Subject.of(entry).hover(*([f"{cost} per task"] if cost else []))
