"""A ranking's rows. Only their order is cached, and a page loads just the entries that it shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, overload

from django.db.models import QuerySet

from leaderboard.models import Entry, HarnessAlias, ModelAlias

# Who ran the agent.
RUN_BY = {"site": "Run by this site", "submitter": "Run by the submitter"}


class RowNames(NamedTuple):
    """What filters go by. The model and the harness are slugs."""

    model: str
    harness: str
    mode: str | None
    # A key of RUN_BY.
    run_by: str
    searched: str


@dataclass(frozen=True)
class Filters:
    """Named as in a URL, with the model and harness as slugs. Empty lets every row through."""

    q: str = ""
    model: str = ""
    harness: str = ""
    mode: str = ""
    run_by: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def admit(self, names: RowNames) -> bool:
        return (
            self.model in ("", names.model)
            and self.harness in ("", names.harness)
            and self.mode in ("", names.mode)
            and self.run_by in ("", names.run_by)
            and all(word in names.searched for word in _folded(self.q).split())
        )


def names_of(entries: Sequence[Entry]) -> list[RowNames]:
    """A search also finds the names that a model or harness had before a merge."""
    models = _aliases(ModelAlias, {entry.model_id for entry in entries})
    harnesses = _aliases(HarnessAlias, {entry.harness_version.harness_id for entry in entries})

    def of(entry: Entry) -> RowNames:
        model, harness = entry.model, entry.harness_version.harness
        parts = [model.name, model.slug, model.organization, *models[model.id]]
        parts += [harness.name, harness.slug, *harnesses[harness.id], str(entry.harness_version)]
        parts += [str(entry.owner or ""), *map(str, entry.settings.values())]
        searched = _folded(" ".join(dict.fromkeys(parts)))
        run_by = "site" if entry.run_by_site else "submitter"
        return RowNames(model.slug, harness.slug, entry.settings.get("mode"), run_by, searched)

    return list(map(of, entries))


def _aliases(kind: type[ModelAlias | HarnessAlias], ids: set[int]) -> dict[int, list[str]]:
    keys = defaultdict(list)
    for target, key in kind.objects.filter(target__in=ids).values_list("target", "key"):
        keys[target].append(key)
    return keys


def _folded(text: str) -> str:
    """Names are punctuated in many ways, and "opus 4.7" must find claude-opus-4-7."""
    return text.casefold().replace(".", "-").replace("_", "-")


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
