"""Load a board's entries. Their figures never change, so those already in memory are reused."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from leaderboard.models import Entry, HarnessVersion, LanguageModel, User

# By an entry's field and the id in it, the columns that a page shows of that record.
Names = dict[tuple[str, int], tuple[Any, ...]]

_NAMED: dict[str, tuple[Any, tuple[str, ...]]] = {
    "model": (LanguageModel.objects.all(), ("slug", "name", "organization")),
    "harness_version": (
        HarnessVersion.objects.select_related("harness"),
        ("label", "harness__slug", "harness__name"),
    ),
    "owner": (User.objects.only("username"), ("username",)),
}


@dataclass(frozen=True)
class LoadedEntries:
    by_id: dict[UUID, Entry]
    names: Names


def load_entries(current: QuerySet[Entry], earlier: LoadedEntries | None) -> LoadedEntries:
    """Building an entry takes ten times as long as checking that it is still the same."""
    kept = _unchanged(current, earlier) if earlier else {}
    wanted = [id_ for id_, entry in kept.items() if entry is None]
    by_id = {id_: entry for id_, entry in kept.items() if entry}
    names = _names(list(by_id.values()))
    if by_id and earlier and names.items() <= earlier.names.items():
        added = list(current.filter(id__in=wanted).defer("task_shares"))
    else:
        by_id, names, added = {}, {}, list(current.defer("task_shares"))
    # If a name changes between the two reads, keeping the older one makes the next load see it.
    names = _attach_names(added) | names
    return LoadedEntries(by_id | {entry.id: entry for entry in added}, names)


def _unchanged(current: QuerySet[Entry], earlier: LoadedEntries) -> dict[UUID, Entry | None]:
    """For each current entry, the earlier copy if that is still right."""
    found: dict[UUID, Entry | None] = {}
    for id_, unpublished in current.values_list("id", "unpublished_runs"):
        entry = earlier.by_id.get(id_)
        found[id_] = entry if entry and entry.unpublished_runs == unpublished else None
    return found


def _ids(entries: list[Entry], field: str) -> set[int]:
    column = f"{field}_id"
    return {vars(entry)[column] for entry in entries} - {None}


def _names(entries: list[Entry]) -> Names:
    return {
        (field, id_): tuple(shown)
        for field, (records, columns) in _NAMED.items()
        for id_, *shown in records.filter(id__in=_ids(entries, field)).values_list("id", *columns)
    }


def _attach_names(entries: list[Entry]) -> Names:
    """Rows share one object for each name. Joins would build four more objects for every row."""
    names: Names = {}
    for field, (records, columns) in _NAMED.items():
        by_id = records.in_bulk(_ids(entries, field))
        relation: Any = Entry._meta.get_field(field)
        for entry in entries:
            relation.set_cached_value(entry, by_id.get(getattr(entry, relation.attname)))
        paths = attrgetter("id", *(column.replace("__", ".") for column in columns))
        names |= {(field, id_): paths(record)[1:] for id_, record in by_id.items()}
    return names
