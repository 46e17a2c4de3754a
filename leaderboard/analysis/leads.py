"""Who leads a board, which rows are too close to call against it, and which suit a budget."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from leaderboard import formatting
from leaderboard.analysis.task_shares import task_shares
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.exports import wording
from leaderboard.formatting import printed_dollars
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.statistics.paired import Difference, difference
from leaderboard.statistics.ranks import comparable, pareto_front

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
    # By rising cost per finished task, the rows that finish more than every cheaper one.
    for_budgets: list[Entry]
    # How many rows have no such cost.
    unpriced: int
    # Each row's name, in as much detail as tells it from every other row of the board.
    names: dict[UUID, str]

    @cached_property
    def level(self) -> list[Entry]:
        score = comparable(self.leader.full_pass)
        return [entry for entry in self.close if comparable(entry.full_pass) == score]

    @cached_property
    def cheapest(self) -> Entry | None:
        """Among the leader and the close rows. None unless tested, and two of them give a cost."""
        priced = _priced([self.leader, *self.close] if self.gaps else [])
        return min(priced, key=priced.__getitem__) if len(priced) > 1 else None


def find_lead(board: Board) -> Lead | None:
    if not board.ranking:
        return None
    return revisions.cached(board.benchmark, f"lead of {board.address}", lambda: _find(board))


def _find(board: Board) -> Lead:
    leader, *others = entries = board.by_completion()
    priced, low = list(_priced(entries).items()), leader.full_pass_interval[0]
    front = [priced[at][0] for at in pareto_front([(cost, e.full_pass) for e, cost in priced])]
    unpriced = len(entries) - len(priced)
    names = dict(zip((entry.id for entry in entries), wording.agents(entries), strict=True))
    if not board.has_task_results:
        close = [entry for entry in others if entry.full_pass_interval[1] >= low]
        return Lead(leader, close, {}, 0, front, unpriced, names)
    tested, rest = others[:TESTED_ROWS], others[TESTED_ROWS:]
    gaps = _test(leader, {*tested, *front} - {leader})
    close = [entry for entry in tested if not gaps[entry.id].is_real]
    untested = sum(entry.full_pass_interval[1] >= low for entry in rest)
    return Lead(leader, close, gaps, untested, front, unpriced, names)


def _priced(entries: list[Entry]) -> dict[Entry, float]:
    """Costs per finished task as they are printed, so that no row wins by a digit nobody sees."""
    costs = ((e, spending.comparable_amount(e, spending.COST_PER_FINISHED)) for e in entries)
    return {entry: printed_dollars(cost) for entry, cost in costs if cost is not None}


def _test(leader: Entry, others: set[Entry]) -> dict[UUID, Difference]:
    shares = task_shares([leader, *others], "full_pass")
    return {
        entry.id: difference(
            shares[entry.id], shares[leader.id], yes_or_no=entry.runs == leader.runs == 1
        )
        for entry in others
    }


NAMED_ROWS = 2
LISTED_ROWS = 12


class Choice(NamedTuple):
    entry: Entry
    name: str
    # None for the leader, and for quoted figures.
    gap: Difference | None
    per_finished: spending.Spent | None
    per_task: spending.Spent | None

    @property
    def gap_interval(self) -> str:
        return " to ".join(map(formatting.signed, self.gap.interval)) if self.gap else ""


def lead_context(lead: Lead, rows: int) -> dict[str, Any]:
    """For board/headline.html and board/choosing.html."""
    close = [lead.leader, *lead.close][:LISTED_ROWS] if lead.close and lead.gaps else []
    if lead.cheapest and lead.cheapest not in close:
        close[-1] = lead.cheapest
    choices = _choices(lead, close)
    return {
        "lead": lead,
        "leader_name": lead.names[lead.leader.id],
        "leader_has_namesake": lead.names[lead.leader.id] != str(lead.leader),
        "lead_text": lead_text(lead, rows),
        "helps_choose": rows > 1,
        "for_budgets": _choices(lead, lead.for_budgets),
        "close": choices,
        "unlisted": 1 + len(lead.close) - len(close) if close else 0,
        "cheapest": next((choice for choice in choices if choice.entry == lead.cheapest), None),
        "some_lack_costs": any(
            spending.spent(entry, spending.COST_PER_FINISHED) is None
            for entry in (lead.leader, *lead.close)
        ),
        "leader_cost": spending.spent(lead.leader, spending.COST_PER_FINISHED),
    }


def _choices(lead: Lead, entries: list[Entry]) -> list[Choice]:
    costs = (spending.COST_PER_FINISHED, spending.COST)
    return [
        Choice(
            entry,
            lead.names[entry.id],
            lead.gaps.get(entry.id),
            *(spending.spent(entry, key) for key in costs),
        )
        for entry in entries
    ]


def lead_text(lead: Lead, rows: int) -> str:
    if rows == 1:
        return ""
    beyond = f" Only the first {TESTED_ROWS + 1} rows were tested." if lead.untested else ""
    if not lead.close:
        return f"Its lead is larger than chance would explain.{beyond}"
    level = {entry.id for entry in lead.level}
    behind = [entry for entry in lead.close if entry.id not in level]
    parts = [f"shares the lead with {_names(lead, lead.level)}"] if level else []
    parts += [f"is too close to call against {_names(lead, behind)}"] if behind else []
    return f"It {', and '.join(parts)}.{beyond}"


def _names(lead: Lead, entries: list[Entry]) -> str:
    """A model in the leader's own harness needs no more than its name."""
    named = entries[:NAMED_ROWS]
    models = [entry.model_id for entry in named]
    names = [
        entry.model.name
        if entry.harness_version_id == lead.leader.harness_version_id
        and lead.names[entry.id] == str(entry)
        and models.count(entry.model_id) == 1
        else lead.names[entry.id]
        for entry in named
    ]
    more = len(entries) - len(named)
    return formatting.listed([*names, *([formatting.counted(more, "other row")] if more else [])])
