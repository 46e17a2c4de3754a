"""Narrow a ranking to some of its rows, without touching their ranks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leaderboard.models import Entry, HarnessAlias, ModelAlias


class RowNames(NamedTuple):
    """What filters go by. The model and the harness are slugs."""

    model: str
    harness: str
    mode: str | None
    searched: str


@dataclass(frozen=True)
class Filters:
    """Named as in a URL, with the model and harness as slugs. Empty lets every row through."""

    q: str = ""
    model: str = ""
    harness: str = ""
    mode: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def admit(self, names: RowNames) -> bool:
        return (
            self.model in ("", names.model)
            and self.harness in ("", names.harness)
            and self.mode in ("", names.mode)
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
        return RowNames(model.slug, harness.slug, entry.settings.get("mode"), searched)

    return list(map(of, entries))


def _aliases(kind: type[ModelAlias | HarnessAlias], ids: set[int]) -> dict[int, list[str]]:
    keys = defaultdict(list)
    for target, key in kind.objects.filter(target__in=ids).values_list("target", "key"):
        keys[target].append(key)
    return keys


def _folded(text: str) -> str:
    """Names are punctuated in many ways, and "opus 4.7" must find claude-opus-4-7."""
    return text.casefold().replace(".", "-").replace("_", "-")
