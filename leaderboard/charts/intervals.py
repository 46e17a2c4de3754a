"""Criterion coverage against full-task completion, each with its interval."""

from collections.abc import Sequence

from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    INK,
    Chart,
    ChartTable,
    Plot,
    line,
    named_height,
    percent_axis,
    points,
    sentences,
    shown_note,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, point_names, shared_harness_note
from leaderboard.formatting import interval
from leaderboard.models import Entry

ID, TITLE = "intervals", "Coverage against completion"


def intervals_chart(entries: Sequence[Entry]) -> Chart | None:
    drawn = [(entry, entry.strict) for entry in entries if entry.strict is not None]
    if len(drawn) < 2:
        return None

    traces, lines, hovers = [], [], []
    xs: list[float] = []
    ys: list[float] = []
    for entry, strict in drawn:
        across, upright = entry.full_pass_interval, entry.strict_interval
        xs, ys = [*xs, *across], [*ys, *(upright or [strict])]
        traces.append(line(across, [strict] * 2, color=COMPLETION, width=1.5))
        if upright:
            traces.append(line([entry.full_pass] * 2, upright, color=COVERAGE, width=1.5))
        cells = [interval(across), interval(upright) if upright else "not known"]
        subject = Subject.of(entry)
        lines.append((subject, cells))
        hovers.append(
            subject.hover(f"Completion could be {cells[0]}", f"Coverage could be {cells[1]}")
        )
    subjects = [subject for subject, _ in lines]
    named = zip(drawn, point_names(subjects), strict=True)
    tags = [(entry.full_pass, strict, name) for (entry, strict), name in named]
    marks = points([tag[0] for tag in tags], [tag[1] for tag in tags], hovers, color=INK)
    layout = tagged_layout(
        percent_axis(xs, "Full-task completion"), percent_axis(ys, "Criterion coverage"), tags
    )
    faint = [trace | {"opacity": 0.45} for trace in traces]
    has_upright = any(entry.strict_interval for entry, _ in drawn)
    legend = [("completion stroke", "95% interval of completion")]
    return Chart(
        ID,
        TITLE,
        sentences(
            "Where two rows' intervals overlap widely, their order could be chance.",
            "" if has_upright else "Coverage has no interval here: that takes per-task results.",
            shared_harness_note(subjects),
            "The axes span only the figures drawn.",
            shown_note(len(drawn), len(entries), "those that report coverage"),
        ),
        [Plot(ID, named_height(len(drawn)), [*faint, marks], layout)],
        ChartTable(["Completion, 95% interval", "Coverage, 95% interval"], lines),
        legend=[*legend, ("coverage stroke", "95% interval of coverage")]
        if has_upright
        else legend,
    )
