"""Who leads a board, and whether the lead can be told from chance."""

from dataclasses import dataclass

from leaderboard.boards.ranking import Board
from leaderboard.models import Entry
from leaderboard.statistics.ranks import comparable


@dataclass(frozen=True)
class Headline:
    leader: Entry
    # Counts of other rows: with the same completion, and with an interval that meets the leader's.
    tied: int
    overlapping: int


def headline(board: Board) -> Headline | None:
    """By completion and among all rows, however the board is sorted or filtered."""
    entries = [row.entry for row in board.ranking]
    if not entries:
        return None
    leader = max(entries, key=lambda entry: (comparable(entry.full_pass), entry.strict or 0))
    others = [entry for entry in entries if entry is not leader]
    return Headline(
        leader,
        tied=sum(comparable(entry.full_pass) == comparable(leader.full_pass) for entry in others),
        overlapping=sum(e.full_pass_interval[1] >= leader.full_pass_interval[0] for e in others),
    )
