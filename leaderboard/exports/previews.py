"""What a link shows when it is pasted into a chat or a post."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from fullpass_formats.control_characters import one_line
from leaderboard.boards import citations
from leaderboard.boards.ranking import Board
from leaderboard.exports import wording
from leaderboard.exports.links import absolute
from leaderboard.models import Entry

PREVIEWED_ROWS = 3


@dataclass(frozen=True)
class LinkPreview:
    title: str
    description: str
    url: str
    image: str


def of_board(request: HttpRequest, board: Board) -> LinkPreview:
    where = wording.population(board.version, board.task_set)
    leaders = [wording.headline(row.entry) for row in board.rows[:PREVIEWED_ROWS]]
    summary = f"{'. '.join(leaders) or 'No results yet'}. {wording.board_origin(board)}"
    query = board.query()
    card = reverse("board-card", args=[board.benchmark.slug])
    return LinkPreview(
        title=f"{leaders[0]} · {where}" if leaders else where,
        description=wording.with_first_caveat(summary, board.version),
        url=absolute(request, f"{board.benchmark.get_absolute_url()}?{query}"),
        # Sites keep an image for as long as its address stays the same.
        image=absolute(request, f"{card}?{query}&revision={board.benchmark.revision}"),
    )


def of_entry(request: HttpRequest, entry: Entry, history: citations.History) -> LinkPreview:
    benchmark = entry.task_set.version.benchmark
    label = change_label(history)
    prefix = f"[{label}] " if label else ""
    card = reverse("cite-card", args=[entry.id])
    return LinkPreview(
        title=f"{prefix}{wording.headline(entry)} · {one_line(benchmark)}",
        description=prefix + citations.quotation(entry),
        url=absolute(request, reverse("cite", args=[entry.id])),
        image=absolute(request, f"{card}?revision={benchmark.revision}"),
    )


def change_label(history: citations.History) -> str:
    """Empty while the figure is current."""
    if history.current is None:
        return "Withdrawn"
    if any(change.because == Entry.Change.CORRECTED for change in history.changes):
        return "Since corrected"
    return "Since updated" if history.changes else ""
