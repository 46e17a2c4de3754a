"""A row as plain data. It is what EntrySerializer declares, built at a twentieth of the cost."""

from typing import Any

from leaderboard.boards.rows import RankedRow
from leaderboard.exports import wording
from leaderboard.models import Entry
from leaderboard.results import spending

_EFFORT_FIGURES = (
    *("median_turns", "tokens_per_task", "output_tokens_per_turn", "cost_per_task"),
    *("seconds_per_task", "execution_share", "inspection_share", "modification_share"),
)
_EFFORT_NOTES = ("attempts", "known_for", "cost_estimated_for", "prices_as_of", "price_list")
_NO_EFFORT = dict.fromkeys(("source", *_EFFORT_FIGURES, *_EFFORT_NOTES, spending.COST_PER_FINISHED))


def row_data(row: RankedRow) -> dict[str, Any]:
    return entry_data(row.entry) | {"rank": row.rank, "rank_range": row.rank_range}


def entry_data(entry: Entry) -> dict[str, Any]:
    model, version, owner = entry.model, entry.harness_version, entry.owner
    harness = version.harness
    return {
        "full_pass": entry.full_pass,
        "strict": entry.strict,
        "graded": entry.graded,
        "id": str(entry.row_id),
        "model": {"slug": model.slug, "name": model.name},
        "harness": {"slug": harness.slug, "name": harness.name, "version": version.label},
        "settings": entry.settings,
        "submitter": owner.username if owner else None,
        "provenance": entry.provenance,
        "citation": entry.citation,
        "runs": entry.runs,
        "unpublished_runs": entry.unpublished_runs,
        "missing_results": entry.missing_results,
        "errored_results": entry.errored_results,
        "unheard_tasks": entry.unheard_tasks,
        "tasks": entry.counted.size,
        "tasks_passed": entry.tasks_passed,
        "full_pass_interval": entry.full_pass_interval,
        "strict_interval": entry.strict_interval,
        "full_pass_spread": entry.full_pass_spread,
        "strict_spread": entry.strict_spread,
        "effort": _effort_data(entry) if entry.effort else _NO_EFFORT,
        "caps_unchecked": entry.caps_unchecked,
        "caveats": wording.exported_caveats(entry),
    }


def _effort_data(entry: Entry) -> dict[str, Any]:
    effort = entry.effort
    return (
        _NO_EFFORT
        | {key: float(effort[key]) for key in _EFFORT_FIGURES if key in effort}
        | {key: effort.get(key) for key in ("source", *_EFFORT_NOTES)}
        | {spending.COST_PER_FINISHED: spending.amount_of(entry, spending.COST_PER_FINISHED)}
    )
