"""Who leads a board, which rows are too close to call against it, and which is cheapest."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from leaderboard.analysis.task_shares import task_shares
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.statistics.paired import SIGNIFICANCE, Difference, difference
from leaderboard.statistics.ranks import comparable

# The rows after the leader that are tested against it.
TESTED_ROWS = 99


@dataclass(frozen=True)
class Lead:
    """By completion and among all rows, however the board is sorted or filtered."""

    leader: Entry
    # The rows that cannot be told from the leader, best first.
    close: list[Entry]
    # Each tested row's completion minus the leader's. Quoted figures have no tasks to test on, so
    # for them this is empty, and `close` holds the rows whose interval meets the leader's.
    gaps: dict[UUID, Difference]
    # Rows below those tested whose interval meets the leader's.
    untested: int

    @cached_property
    def level(self) -> list[Entry]:
        score = comparable(self.leader.full_pass)
        return [entry for entry in self.close if comparable(entry.full_pass) == score]

    @cached_property
    def cheapest(self) -> Entry | None:
        """Among the leader and the close rows. None unless tested, and two of them give a cost."""
        rows = [self.leader, *self.close] if self.gaps else []
        costs = [(spending.comparable_amount(entry, spending.COST), entry) for entry in rows]
        known = [(cost, entry) for cost, entry in costs if cost is not None]
        return min(known, key=lambda each: each[0])[1] if len(known) > 1 else None


def find_lead(board: Board) -> Lead | None:
    entries = board.contents.entries
    if not entries:
        return None

    def find(earlier: Lead | None) -> Lead:
        leader, others = entries[0], entries[1:]
        low = leader.full_pass_interval[0]
        if not board.has_task_results:
            return Lead(leader, [e for e in others if e.full_pass_interval[1] >= low], {}, 0)
        tested, rest = others[:TESTED_ROWS], others[TESTED_ROWS:]
        # An entry's results never change, so neither does a test between two entries.
        known = earlier.gaps if earlier and earlier.leader.id == leader.id else {}
        gaps = known | _test(leader, [entry for entry in tested if entry.id not in known])
        return Lead(
            leader,
            close=[entry for entry in tested if gaps[entry.id].p_value >= SIGNIFICANCE],
            gaps={entry.id: gaps[entry.id] for entry in tested},
            untested=sum(entry.full_pass_interval[1] >= low for entry in rest),
        )

    return revisions.updated(board.benchmark, f"lead of {board.address}", find, rows=TESTED_ROWS)


def _test(leader: Entry, others: list[Entry]) -> dict[UUID, Difference]:
    if not others:
        return {}
    shares = task_shares([leader, *others], "full_pass")
    return {
        entry.id: difference(
            shares[entry.id], shares[leader.id], yes_or_no=entry.runs == leader.runs == 1
        )
        for entry in others
    }
