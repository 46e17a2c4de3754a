"""A board's lead in words, and the table of rows that are too close to call."""

from typing import Any, NamedTuple

from django.urls import reverse

from leaderboard import formatting
from leaderboard.analysis.leads import TESTED_ROWS, Lead
from leaderboard.exports import wording
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.statistics.paired import Difference
from leaderboard.tables.rendering import render_table

NAMED_ROWS = 2
LISTED_ROWS = 12


class Choice(NamedTuple):
    entry: Entry
    name: str
    # None for the leader.
    gap: Difference | None
    cost: spending.Spent | None
    is_cheapest: bool

    @property
    def gap_interval(self) -> str:
        return " to ".join(map(formatting.signed, self.gap.interval)) if self.gap else ""


def lead_context(lead: Lead, rows: int) -> dict[str, Any]:
    """For board/headline.html and the section "Which should I use?"."""
    context: dict[str, Any] = {"lead": lead, "lead_text": lead_text(lead, rows)}
    if not lead.close or not lead.gaps:
        return context
    entries = [lead.leader, *lead.close][:LISTED_ROWS]
    if lead.cheapest and lead.cheapest not in entries:
        entries[-1] = lead.cheapest
    choices = [
        Choice(e, name, lead.gaps.get(e.id), spending.spent(e, spending.COST), e is lead.cheapest)
        for e, name in zip(entries, wording.agents(entries), strict=True)
    ]
    table = render_table(
        "choosing",
        choices=choices,
        has_costs=any(choice.cost for choice in choices),
        against_leader=f"{reverse('compare')}?a={lead.leader.row_id}&b=",
    )
    return context | {
        "choosing": table,
        "unlisted": 1 + len(lead.close) - len(choices),
        "cheapest": next((choice for choice in choices if choice.is_cheapest), None),
        "some_lack_costs": any(
            spending.comparable_amount(entry, spending.COST) is None
            for entry in (lead.leader, *lead.close)
        ),
        "leader_cost": choices[0].cost,
    }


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
