"""Breakdowns as charts: a small plot for each group of tasks, the rows always in one order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from django.template.defaultfilters import floatformat, pluralize

from leaderboard.analysis import breakdowns
from leaderboard.analysis.breakdowns import SMALL_GROUP, Group
from leaderboard.boards.ranking import Board
from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    INK,
    MUTED,
    STRONG_RULE,
    Chart,
    ChartTable,
    Plot,
    Spec,
    axis,
    row_axis,
    sentences,
    shown_note,
)
from leaderboard.charts.labels import Subject
from leaderboard.models import CitedTable, Entry, Provenance

ID = "breakdowns"
MAX_ROWS, MAX_FACETS, MAX_GROUPS = 10, 6, 12
ROW_PIXELS, FIGURE_PIXELS = 25, 42
# Labels of the bundled paper that do not explain themselves.
_MEANINGS = {"edit breadth": "Edit breadth is how many types of edit a task asks for."}


def breakdown_charts(board: Board, entries: Sequence[Entry]) -> list[Chart]:
    if board.provenance == Provenance.PUBLISHED:
        return _cited(board)
    entries = entries[:MAX_ROWS]
    facets = breakdowns.measured(entries, board.task_set)
    description = sentences(
        "Beside each bar stand completion and then coverage, in percent.",
        "The rows keep the ranking's order in every group.",
        shown_note(len(entries), len(board.rows), "the first: search or filter to draw others"),
    )
    return _charts(facets, [Subject.of(entry) for entry in entries], "By {}", description)


def _cited(board: Board) -> list[Chart]:
    table = board.version.cited_tables.filter(kind=CitedTable.Kind.BREAKDOWNS).first()
    facets = breakdowns.cited(table, board.task_set) if table else {}
    if not table or not facets:
        return []
    rows = breakdowns.cited_rows(table)
    description = sentences(
        *table.caveats,
        f"Measured in {', '.join(dict.fromkeys(harness for _, harness in rows))}.",
        f"The rows keep the order of the main table in {table.citation}.",
        shown_note(MAX_ROWS, len(rows), "the first"),
    )
    subjects = [Subject(*row) for row in rows[:MAX_ROWS]]
    return _charts(facets, subjects, "By {}: coverage only", description)


def _charts(
    facets: Mapping[str, list[Group]], subjects: list[Subject], title: str, description: str
) -> list[Chart]:
    charts: list[Chart] = []
    for number, (facet, every) in enumerate(list(facets.items())[:MAX_FACETS], 1):
        groups = every[:MAX_GROUPS]
        scored = [
            [
                replace(subject, full_pass=score.full_pass, strict=score.strict)
                for subject, score in zip(subjects, group.scores, strict=False)
            ]
            for group in groups
        ]
        pairs = list(zip(groups, scored, strict=True))
        legend = [("coverage pale block", "Criterion coverage")]
        if _has_completion(scored[0]):
            legend.insert(0, ("completion stroke", "Full-task completion"))
        if any(group.is_small for group in groups):
            legend.append(("other pale block", f"Under {SMALL_GROUP} tasks: too few to go by"))
        lines = [(row, [group.name, str(group.size)]) for group, rows in pairs for row in rows]
        notes = sentences(
            _MEANINGS.get(facet, ""),
            description,
            f"Drawn: {len(groups)} of {len(every)} groups." if groups != every else "",
            f"Drawn: {MAX_FACETS} of {len(facets)} labels." if len(facets) > MAX_FACETS else "",
        )
        wholes = {group.within for group in groups}
        plots = [
            _plot(f"{ID}-{number}-{at}", group, rows, has_parts=group.name in wholes)
            for at, (group, rows) in enumerate(pairs)
        ]
        table = ChartTable(["Group", "Tasks"], lines)
        charts.append(Chart(f"{ID}-{number}", title.format(facet), notes, plots, table, legend))
    return charts


def _has_completion(subjects: Sequence[Subject]) -> bool:
    return any(subject.full_pass is not None for subject in subjects)


def _plot(plot_id: str, group: Group, subjects: list[Subject], has_parts: bool) -> Plot:
    size = f"{group.size} task{pluralize(group.size)}"
    hover = {"hovertext": [s.hover(group.name, size) for s in subjects], "hoverinfo": "text"}
    coverage, completion = [s.strict for s in subjects], [s.full_pass for s in subjects]
    # Coverage is never less than completion, so it is the wide bar, and completion underlines it.
    metrics = [(coverage, COVERAGE, {"width": 0.84, "opacity": 0.24})]
    if _has_completion(subjects):
        metrics.append((completion, COMPLETION, {"width": 0.12, "offset": 0.3}))

    ink, room = MUTED if group.is_small else INK, 47 - 6 * len(metrics)
    labels = [subject.short_label(room) for subject in subjects]
    annotations = [
        _text(label, row, ink, x=0, xanchor="left", xshift=3, align="left")
        for row, label in enumerate(labels)
    ]
    bars = {"type": "bar", "orientation": "h", "y": list(range(len(subjects)))}
    to_100 = {"x": [100] * len(subjects), "width": 0.84, "opacity": 0.6, "hoverinfo": "skip"}
    traces = [bars | to_100 | {"marker": {"color": "var(--wash)"}}]
    for column, (values, colour, shape) in enumerate(metrics):
        marker = {"color": STRONG_RULE if group.is_small else colour}
        traces.append(bars | shape | hover | {"x": values, "marker": marker})
        place = {"x": 1, "xanchor": "right", "xshift": FIGURE_PIXELS * (len(metrics) - column)}
        annotations += [
            _text(_figure(value), row, MUTED if group.is_small else colour, **place)
            for row, value in enumerate(values)
        ]
    layout = {
        "margin": {"l": 0, "r": FIGURE_PIXELS * len(metrics), "t": 0, "b": 0},
        "barmode": "overlay",
        "xaxis": axis(0, 100, visible=False),
        "yaxis": row_axis(len(subjects), 2, below=1),
        "annotations": annotations,
    }
    note = f"{size} within {group.within}" if group.within else size
    lines = 1 + max(label.count("<br>") for label in labels)
    height = ROW_PIXELS * lines * len(subjects)
    return Plot(plot_id, height, traces, layout, group.name, note, has_parts)


def _figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else floatformat(value, 1)


def _text(text: str, row: int, colour: str, **place: object) -> Spec:
    style = {"showarrow": False, "font": {"size": 12, "color": colour}}
    return {"text": text, "xref": "paper", "y": row, **style, **place}
