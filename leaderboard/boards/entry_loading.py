"""Load a board's entries. Their figures never change, so those already in memory are reused."""

from functools import cache
from typing import Any

from django.db.models import CharField, QuerySet
from django.db.models.functions import Cast

from leaderboard.models import Entry, Harness, HarnessVersion, LanguageModel, User

# Each entry, under its id and all that can change about it while it is on the board.
LoadedEntries = dict[tuple[Any, ...], Entry]

_CHANGING = (
    "unpublished_runs",
    *("model", "model__slug", "model__name", "model__organization"),
    *("harness_version", "harness_version__label", "harness_version__harness"),
    *("harness_version__harness__slug", "harness_version__harness__name"),
    *("owner", "owner__username"),
)


def load_entries(current: QuerySet[Entry], earlier: LoadedEntries) -> LoadedEntries:
    """Building an entry takes ten times as long as checking that it is still the same."""
    # As text, since making a UUID of each id would take longer than the query.
    keys = list(current.values_list(Cast("id", CharField()), *_CHANGING))
    loaded = {key: earlier[key] for key in keys if key in earlier}
    missing = {key[0].replace("-", ""): key for key in keys if key not in loaded}
    wanted = current.filter(id__in=missing) if loaded else current
    # Rows share one object for each name. Joins would build four more objects for every row.
    model, harness_version, owner = cache(_model), cache(_harness_version), cache(_owner)
    for entry in wanted.defer("task_shares"):
        # An entry may have been added between the two queries. The next revision has it.
        if key := missing.get(entry.id.hex):
            entry.model = model(*key[2:6])
            entry.harness_version = harness_version(*key[6:11])
            entry.owner = owner(*key[11:])
            loaded[key] = entry
    return loaded


def _model(id_: int, slug: str, name: str, organization: str) -> LanguageModel:
    return LanguageModel(id=id_, slug=slug, name=name, organization=organization)


def _harness_version(id_: int, label: str, harness: int, slug: str, name: str) -> HarnessVersion:
    return HarnessVersion(id=id_, label=label, harness=Harness(id=harness, slug=slug, name=name))


def _owner(id_: int | None, username: str) -> User | None:
    return User(id=id_, username=username) if id_ else None
