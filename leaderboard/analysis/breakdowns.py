"""Scores within groups of tasks: measured from the tasks' labels, or cited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from fullpass_formats.grades.scoring import percent
from leaderboard.models import CitedTable, Entry, TaskSet

# Below this, one task moves completion by more than five points.
SMALL_GROUP = 20


class GroupScore(NamedTuple):
    """Percentages. None is "not reported"."""

    full_pass: float | None
    strict: float | None


@dataclass(frozen=True)
class Group:
    name: str
    size: int
    # One for each row, in the rows' order.
    scores: list[GroupScore]
    # The group or track that this one is part of.
    within: str = ""

    @property
    def is_small(self) -> bool:
        return self.size < SMALL_GROUP


def measured(entries: Sequence[Entry], task_set: TaskSet) -> dict[str, list[Group]]:
    """By label, its groups with the largest first. Each entry must have task results."""
    tasks = task_set.version.tasks.order_by("id").values_list("key", "track", "labels")
    positions: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, labels in enumerate(labels for *task, labels in tasks if task_set.counts(*task)):
        for facet, name in labels.items():
            positions[facet][name].append(position)
    if not positions:
        return {}
    stored = Entry.objects.filter(id__in=[entry.id for entry in entries])
    shares: dict[UUID, Any] = dict(stored.values_list("id", "task_shares"))

    def score(entry: Entry, held: list[int]) -> GroupScore:
        metrics = (shares[entry.id][metric] for metric in GroupScore._fields)
        return GroupScore(*(percent([m[at] for at in held]) if m else None for m in metrics))

    return {
        facet: [
            Group(name, len(held), [score(entry, held) for entry in entries])
            for name, held in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
        ]
        for facet, groups in sorted(positions.items())
    }


def cited_rows(table: CitedTable) -> list[tuple[str, str]]:
    """Each model and harness, in the source's order."""
    return list(dict.fromkeys((row["model"], row["harness"]) for row in table.rows))


def cited(table: CitedTable, task_set: TaskSet) -> dict[str, list[Group]]:
    """By facet, the groups that lie wholly in the task set, in the source's order."""
    tracks = dict(task_set.version.task_sets.values_list("key", "name"))
    figures: dict[tuple[str, str, int, str], dict[tuple[str, str], float]] = defaultdict(dict)
    for row in table.rows:
        if task_set.holds(row["within"]):
            group = row["facet"], row["group"], row["tasks"], row["within"]
            figures[group][row["model"], row["harness"]] = row["strict"]
    rows, facets = cited_rows(table), defaultdict(list)
    for (facet, name, size, within), by_row in figures.items():
        scores = [GroupScore(None, by_row.get(row)) for row in rows]
        facets[facet].append(Group(name, size, scores, tracks.get(within, within)))
    return dict(facets)
