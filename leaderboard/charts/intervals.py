"""Criterion coverage against full-task completion, each with its interval."""

from collections.abc import Sequence

from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    INK,
    MAX_ROWS,
    Chart,
    NoChart,
    Plot,
    Table,
    keyed_height,
    line,
    percent_axis,
    points,
    sentences,
    shown_note,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, letter
from leaderboard.models import Entry
from leaderboard.templatetags.figures import interval

ID, TITLE = "intervals", "Coverage against completion"


def intervals_chart(entries: Sequence[Entry]) -> Chart | NoChart:
    drawn = [
        (letter(position), entry, entry.strict)
        for position, entry in enumerate(entries)
        if entry.strict is not None
    ][:MAX_ROWS]
    if not drawn:
        reason = "No row here reports coverage. The ranking has completion with its interval."
        return NoChart(ID, TITLE, reason)

    traces, lines, hovers = [], [], []
    xs: list[float] = []
    ys: list[float] = []
    for _, entry, strict in drawn:
        across, upright = entry.full_pass_interval, entry.strict_interval
        xs, ys = [*xs, *across], [*ys, *(upright or [strict])]
        traces.append(line(across, [strict] * 2, color=COMPLETION, width=1.5))
        if upright:
            traces.append(line([entry.full_pass] * 2, upright, color=COVERAGE, width=1.5))
        cells = [interval(across), interval(upright) if upright else "not known"]
        subject = Subject.of(entry)
        lines.append((subject, cells))
        hovers.append(subject.hover(f"Completion CI: {cells[0]}", f"Coverage CI: {cells[1]}"))
    tags = [(entry.full_pass, strict, tag) for tag, entry, strict in drawn]
    marks = points([tag[0] for tag in tags], [tag[1] for tag in tags], hovers, color=INK)
    layout = tagged_layout(
        percent_axis(xs, "Full-task completion"), percent_axis(ys, "Criterion coverage"), tags
    )
    faint = [trace | {"opacity": 0.45} for trace in traces]
    has_upright = any(entry.strict_interval for _, entry, _ in drawn)
    legend = [("completion stroke", "95% CI of completion")]
    return Chart(
        ID,
        TITLE,
        sentences(
            "Where two rows' intervals overlap widely, their order could be chance.",
            "" if has_upright else "Coverage has no interval here: that takes per-task results.",
            "The axes span only the figures drawn.",
            shown_note(len(drawn), len(entries), "the first that report coverage"),
        ),
        [Plot(ID, keyed_height(len(drawn)), [*faint, marks], layout)],
        Table(["Completion, 95% CI", "Coverage, 95% CI"], lines),
        legend=[*legend, ("coverage stroke", "95% CI of coverage")] if has_upright else legend,
        key=[(tag, Subject.of(entry)) for tag, entry, _ in drawn],
    )
