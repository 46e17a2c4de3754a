"""How many criteria each row misses in a task. Counts only: no criterion is named."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Count
from django.template.defaultfilters import floatformat

from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Outcome, decode
from leaderboard.boards.ranking import Board
from leaderboard.charts.figure import (
    COMPLETION,
    INK,
    PAPER,
    Chart,
    ChartTable,
    Plot,
    Spec,
    axis,
    row_annotations,
    row_axis,
    row_pixels,
    sentences,
    shown_note,
)
from leaderboard.charts.labels import Subject
from leaderboard.models import Entry, TaskResult, TaskSet

ID, TITLE = "misses", "Criteria missed per task"
MANY, NOT_GRADED = 3, 4
# Each count's name, its class in charts.css, its colour, and that of the figure on it.
BINS = (
    ("None missed", "completion", COMPLETION, PAPER),
    ("1 missed", "missed-one", "var(--missed-one)", INK),
    ("2 missed", "missed-two", "var(--missed-two)", INK),
    ("3 or more missed", "missed-many", "var(--missed-many)", PAPER),
    ("Never checked", "not-graded", "var(--rule)", INK),
)
MARGIN = {"l": 0, "r": 0, "t": 0, "b": 0}


def count_misses(entries: Sequence[Entry], task_set: TaskSet) -> dict[UUID, list[float]]:
    """By entry, its tasks in each of BINS: the mean over its runs. Each must report coverage."""
    results = TaskResult.objects.filter(assessment__entries__in=[entry.id for entry in entries])
    results = results.counted_in(task_set)
    totals = {entry.id: [0] * len(BINS) for entry in entries}
    alike = results.values_list("assessment__entries", "outcome", "verdicts").annotate(Count("id"))
    for entry_id, outcome, verdicts, tasks in alike:
        tally = Tally.of(decode(verdicts))
        missed = min(tally.criterion_count - tally.n_pass, MANY)
        totals[entry_id][missed if outcome == Outcome.GRADED else NOT_GRADED] += tasks
    return {entry.id: [total / entry.runs for total in totals[entry.id]] for entry in entries}


def misses_chart(board: Board, entries: Sequence[Entry]) -> Chart | None:
    drawn, task_set = [entry for entry in entries if entry.strict is not None], board.task_set
    if not drawn or not board.has_task_results:
        return None
    counts = list(count_misses(drawn, task_set).values())
    subjects = [Subject.of(entry) for entry in drawn]
    labels = [subject.label() for subject in subjects]
    pixels = row_pixels(labels, 58)
    layout = {
        "margin": MARGIN,
        "barmode": "stack",
        "bargap": 1 - 22 / pixels,
        # A figure too wide for its bar is left to the table.
        "uniformtext": {"mode": "hide", "minsize": 12},
        "xaxis": axis(0, task_set.size, visible=False),
        "yaxis": row_axis(len(drawn), pixels, below=18),
        "annotations": row_annotations(labels, lift=13),
    }
    traces = [_bars(at, [row[at] for row in counts], subjects) for at in range(len(BINS))]
    cells = [[floatformat(count, -1) for count in row] for row in counts]
    return Chart(
        ID,
        TITLE,
        sentences(
            f"Each bar is the {task_set.size} tasks. A criterion that is partly met is missed.",
            "A task is never checked if it is missing, does not build or run, or broke a limit.",
            "Counts are means over a row's runs." if any(e.runs > 1 for e in drawn) else "",
            shown_note(len(drawn), len(entries), "those with a verdict on each criterion"),
        ),
        [Plot(ID, pixels * len(drawn), traces, layout)],
        ChartTable([name for name, *_ in BINS], list(zip(subjects, cells, strict=True))),
        legend=[(f"{style} block", name) for name, style, *_ in BINS],
    )


def _bars(position: int, counts: list[float], subjects: list[Subject]) -> Spec:
    name, _, colour, text_colour = BINS[position]
    figures = [floatformat(count, -1) for count in counts]
    return {
        "type": "bar",
        "orientation": "h",
        "x": [count or None for count in counts],
        "y": list(range(len(counts))),
        "marker": {"color": colour, "line": {"color": PAPER, "width": 1}},
        "text": figures,
        "textposition": "inside",
        "textangle": 0,
        "insidetextanchor": "middle",
        "textfont": {"color": text_colour, "size": 12},
        "hovertext": [
            subject.hover(f"{name}: {figure} of the tasks")
            for subject, figure in zip(subjects, figures, strict=True)
        ],
        "hoverinfo": "text",
    }
