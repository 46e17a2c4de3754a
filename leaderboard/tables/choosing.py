"""A board's lead in words, and the rows to choose among."""

from typing import Any, NamedTuple

from leaderboard import formatting
from leaderboard.analysis.leads import TESTED_ROWS, Lead
from leaderboard.exports import wording
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.statistics.paired import Difference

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
        Choice(entry, name, lead.gaps.get(entry.id), *(spending.spent(entry, key) for key in costs))
        for entry, name in zip(entries, wording.agents(entries), strict=True)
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
    full = wording.agents([lead.leader, *named])[1:]
    models = [entry.model_id for entry in (lead.leader, *named)]
    names = [
        entry.model.name
        if entry.harness_version_id == lead.leader.harness_version_id
        and models.count(entry.model_id) == 1
        else name
        for entry, name in zip(named, full, strict=True)
    ]
    more = len(entries) - len(named)
    return formatting.listed([*names, *([formatting.counted(more, "other row")] if more else [])])
