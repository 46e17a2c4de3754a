"""A ranking's rows. Only their order is cached, and a page loads just the entries that it shows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, overload

from django.db.models import QuerySet

from leaderboard.boards.filters import Filters, RowNames
from leaderboard.models import Entry

# For more entries than this, it is quicker to load the whole board than to list their ids.
_MOST_BY_ID = 500


class RankedRow(NamedTuple):
    entry: Entry
    rank: int | None
    rank_range: list[int] | None


class Place(NamedTuple):
    """What is cached of a row."""

    # The entry's id, in hexadecimal: a UUID is slow to unpickle.
    id: str
    rank: int | None
    rank_range: list[int] | None
    names: RowNames


def with_names(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    """With all that a row shows."""
    named = entries.select_related("model", "harness_version__harness", "owner")
    return named.defer("task_shares", "owner__password", "owner__email")


class EntryLoader:
    """Loads each entry of one board once, for one request."""

    def __init__(self, entries: QuerySet[Entry]) -> None:
        self._entries = with_names(entries)
        self._loaded: dict[str, Entry] = {}

    def current(self) -> list[Entry]:
        return self._load(self._entries.filter(retired_at=None))

    def find(self, ids: Sequence[str]) -> dict[str, Entry]:
        """An entry that was retired after the ranking was made is found too."""
        if len(set(ids) - self._loaded.keys()) > _MOST_BY_ID:
            self.current()
        if missing := set(ids) - self._loaded.keys():
            self._load(self._entries.filter(id__in=missing))
        return {id_: self._loaded[id_] for id_ in ids if id_ in self._loaded}

    def _load(self, entries: Iterable[Entry]) -> list[Entry]:
        return [self._loaded.setdefault(entry.id.hex, entry) for entry in entries]


class Rows(Sequence[RankedRow]):
    def __init__(self, places: Sequence[Place], loader: EntryLoader) -> None:
        self.places, self.loader = places, loader

    @property
    def ids(self) -> list[str]:
        return [place.id for place in self.places]

    def passing(self, filters: Filters) -> "Rows":
        return Rows([place for place in self.places if filters.admit(place.names)], self.loader)

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[RankedRow]:
        return iter(self[:])

    @overload
    def __getitem__(self, at: int) -> RankedRow: ...

    @overload
    def __getitem__(self, at: slice) -> list[RankedRow]: ...

    def __getitem__(self, at: int | slice) -> RankedRow | list[RankedRow]:
        places = self.places[at] if isinstance(at, slice) else [self.places[at]]
        found = self.loader.find([place.id for place in places])
        rows = [RankedRow(found[p.id], p.rank, p.rank_range) for p in places if p.id in found]
        return rows if isinstance(at, slice) else rows[0]
