"""How figures are put into words, wherever they go."""

from django.template.defaultfilters import floatformat

from fullpass_formats.control_characters import one_line
from leaderboard.boards.ranking import Board
from leaderboard.models import BenchmarkVersion, Entry, Provenance, TaskSet
from leaderboard.templatetags.figures import settings_text

NOT_REPORTED = "not reported"


def percent(figure: float | None) -> str:
    return NOT_REPORTED if figure is None else f"{floatformat(figure, 1)}%"


def agent(entry: Entry) -> str:
    settings = f" ({settings_text(entry.settings)})" if entry.settings else ""
    return one_line(f"{entry.model} in {entry.harness_version}{settings}")


def coverage(entry: Entry, name: str = "criterion coverage") -> str:
    return f"{name} {NOT_REPORTED}" if entry.strict is None else f"{percent(entry.strict)} {name}"


def headline(entry: Entry) -> str:
    return f"{agent(entry)}: {percent(entry.full_pass)} full-task completion, {coverage(entry)}"


def population(version: BenchmarkVersion, task_set: TaskSet) -> str:
    track = "all tasks" if task_set.key == TaskSet.ALL else f"track {task_set.name}"
    return one_line(f"{version.benchmark} (version {version.label}, {track})")


def with_first_caveat(text: str, version: BenchmarkVersion) -> str:
    """A figure travels with what its benchmark most wants said about it."""
    return one_line(" ".join([text, *version.caveats[:1]]))


def origin(entry: Entry) -> str:
    """Who did the grading."""
    if entry.provenance == Provenance.GRADED:
        return one_line(f"graded by Fullpass (grader: {entry.grader})")
    if entry.provenance == Provenance.PUBLISHED:
        return one_line(f"published in {entry.citation.rstrip('.')}, not reproduced by Fullpass")
    submitter = f" by {entry.owner}" if entry.owner else ""
    source = f" (source: {entry.citation})" if entry.citation else ""
    return one_line(f"self-reported{submitter}{source}, not graded by Fullpass")


def board_origin(board: Board) -> str:
    if board.provenance == Provenance.GRADED:
        grader = f" Grader: {board.grader}." if board.grader else ""
        return one_line(f"Graded by Fullpass.{grader}")
    kind = "Published figures" if board.provenance == Provenance.PUBLISHED else "Self-reported"
    sources = sorted({row.entry.citation.rstrip(".") for row in board.rows} - {""})
    credit = f" Source: {'; '.join(sources)}." if sources else ""
    return one_line(f"{kind}, not graded by Fullpass.{credit}")
