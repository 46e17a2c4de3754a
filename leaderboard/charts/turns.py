"""What follow-up turns buy: completion and coverage by turn, in a plot for each curve."""

from collections.abc import Sequence
from dataclasses import replace

from fullpass_formats.runs.turns import Curve
from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    Chart,
    ChartTable,
    Plot,
    axis,
    line,
    points,
    sentences,
)
from leaderboard.charts.labels import Subject
from leaderboard.exports.wording import follow_up_sentence
from leaderboard.formatting import NOT_REPORTED, dollars
from leaderboard.models import Entry
from leaderboard.results.turns import curves_of

MOST_PLOTS = 12


def turns_chart(entries: Sequence[Entry]) -> Chart | None:
    if not (curves := [(entry, curve) for entry in entries for curve in curves_of(entry)]):
        return None
    left_out = f"The first {MOST_PLOTS} of {len(curves)} are drawn, and the table has all."
    return Chart(
        "turns",
        "What a follow-up buys",
        sentences(
            "After an unfinished task, the agent got another message in the same conversation.",
            "Ranks are by the first turn alone. Compare only runs with the same kind of feedback.",
            left_out if len(curves) > MOST_PLOTS else "",
        ),
        [_plot(f"turns-{at}", *each) for at, each in enumerate(curves[:MOST_PLOTS])],
        ChartTable(
            ["Turn", "Feedback", "Runs", "Added cost per task"],
            [row for entry, curve in curves for row in _lines(entry, curve)],
        ),
        legend=[("completion", "Full-task completion"), ("coverage", "Criterion coverage")],
    )


def _after_each_turn(entry: Entry, curve: Curve) -> list[Subject]:
    subject = Subject.of(entry)
    return [replace(subject, full_pass=turn.full_pass, strict=turn.strict) for turn in curve.turns]


def _plot(id: str, entry: Entry, curve: Curve) -> Plot:
    subjects = _after_each_turn(entry, curve)
    numbers = list(range(1, len(subjects) + 1))
    hovers = [subject.hover(f"After turn {n}") for n, subject in enumerate(subjects, 1)]
    coverage, completion = [s.strict for s in subjects], [s.full_pass for s in subjects]
    traces = [
        line(numbers, coverage, color=COVERAGE, width=2),
        points(numbers, coverage, hovers, color=COVERAGE, symbol="diamond"),
        line(numbers, completion, color=COMPLETION, width=2),
        points(numbers, completion, hovers),
    ]
    layout = {
        "margin": {"l": 46, "r": 8, "t": 8, "b": 46, "autoexpand": False},
        "xaxis": axis(0.8, numbers[-1] + 0.2, "Turn", tickvals=numbers, showgrid=False),
        "yaxis": axis(-4, 104, tickvals=[0, 25, 50, 75, 100], ticksuffix="%"),
    }
    first = subjects[0]
    heading = f"{first.model} in {first.harness}" + (f" ({first.details})" if first.details else "")
    return Plot(id, 230, traces, layout, heading, f"It {follow_up_sentence(curve, entry.runs)}")


def _lines(entry: Entry, curve: Curve) -> list[tuple[Subject, list[str]]]:
    costs = (turn.added_cost for turn in curve.turns)
    return [
        (
            subject,
            [
                f"{number} of {len(curve.turns)}",
                curve.feedback.capitalize(),
                str(curve.runs),
                NOT_REPORTED if cost is None else dollars(cost),
            ],
        )
        for number, (subject, cost) in enumerate(
            zip(_after_each_turn(entry, curve), costs, strict=True), 1
        )
    ]
