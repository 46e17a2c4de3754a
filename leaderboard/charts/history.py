"""The board's best row, day by day."""

from collections import defaultdict
from datetime import UTC, date
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, F, Max, Q
from django.utils.dateformat import format as format_date

from leaderboard.boards.ranking import Board
from leaderboard.boards.rows import with_names
from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    Chart,
    ChartTable,
    Plot,
    axis,
    line,
    percent_axis,
    points,
    sentences,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, point_names, shared_harness_note
from leaderboard.models import Entry, Provenance, Visibility
from leaderboard.statistics.ranks import comparable

ID, TITLE = "history", "Best score over time"
MAX_STEPS = 20


class HistoryStep(NamedTuple):
    day: date
    entry: Entry


def best_over_time(board: Board) -> list[HistoryStep]:
    """Each day (UTC) that ended with another best row, or with other figures for it."""
    steps: list[HistoryStep] = []
    current: dict[UUID, Entry] = {}
    for day, entries in sorted(_entries_by_day(board).items()):
        current |= {entry.row_id: entry for entry in entries}
        best = max(current.values(), key=_score)
        # A row that only ties with the best one does not replace it.
        if steps:
            leader = steps[-1].entry
            if _score(leader) == _score(current[leader.row_id]) == _score(best):
                continue
        steps.append(HistoryStep(day, best))
    named = with_names(Entry.objects.all()).in_bulk([step.entry.id for step in steps])
    return [HistoryStep(day, named[entry.id]) for day, entry in steps]


def _score(entry: Entry) -> tuple[float, float]:
    return comparable(entry.full_pass), -1 if entry.strict is None else comparable(entry.strict)


def _entries_by_day(board: Board) -> dict[date, list[Entry]]:
    """An entry dates from its newest run, so a correction takes the day of what it corrects."""
    # An entry that a later run replaced may average a run that was since withdrawn or corrected.
    counts = Q(assessments__is_live=True, assessments__run__visibility=Visibility.PUBLISHED)
    entries = board.task_set.entries.filter(
        provenance=board.provenance,
        grader=board.grader,
        retired_because__in=["", Entry.Change.PUBLISHED],
    )
    dated = entries.annotate(
        live=Count("assessments", filter=counts), at=Max("assessments__run__published_at")
    ).filter(live=F("runs"))
    by_day: dict[date, list[Entry]] = defaultdict(list)
    # Few of them are ever the best, and only those are loaded whole.
    for entry in dated.only("task_set", "row_id", "full_pass", "strict").order_by("created_at"):
        by_day[entry.at.astimezone(UTC).date()].append(entry)
    return by_day


def history_chart(board: Board) -> Chart | None:
    """Quoted figures have no date of their own, and one step is no history."""
    if board.provenance == Provenance.PUBLISHED or len(every := best_over_time(board)) < 2:
        return None
    steps = every[-MAX_STEPS:]

    subjects = [Subject.of(step.entry) for step in steps]
    dates = [_written(step.day) for step in steps]
    hovers = [s.hover(f"Best from {day}") for s, day in zip(subjects, dates, strict=True)]
    xs = [step.day.toordinal() for step in steps]
    completion = [step.entry.full_pass for step in steps]
    coverage = [step.entry.strict for step in steps]
    room = max(1, xs[-1] - xs[0]) / 5
    traces = []
    for ys, colour, symbol in ((coverage, COVERAGE, "diamond"), (completion, COMPLETION, "circle")):
        traces += [
            line([*xs, xs[-1] + room], [*ys, ys[-1]], color=colour, width=2, shape="hv"),
            points(xs, ys, hovers, color=colour, symbol=symbol),
        ]
    ticks = sorted({xs[0], xs[-1]})
    tick_names = [_written(date.fromordinal(tick)) for tick in ticks]
    layout = tagged_layout(
        axis(xs[0] - room, xs[-1] + room, "Day made public", tickvals=ticks, ticktext=tick_names),
        percent_axis([0, *completion, *(strict or 0 for strict in coverage)]),
        zip(xs, completion, point_names(subjects), strict=True),
    )
    return Chart(
        ID,
        TITLE,
        sentences(
            "The whole board's highest completion at the end of each day, and that row's coverage.",
            shared_harness_note(subjects),
            "A row is the mean of its runs, so the line can fall.",
            "Withdrawn figures, and those that a correction replaced, are left out.",
            f"Drawn: the last {len(steps)} of {len(every)} steps." if steps != every else "",
        ),
        [Plot(ID, 360, traces, layout)],
        ChartTable(["Best from"], [(s, [day]) for s, day in zip(subjects, dates, strict=True)]),
        legend=[("completion", "Full-task completion"), ("coverage", "Criterion coverage")],
    )


def _written(day: date) -> str:
    return format_date(day, "j M Y")
