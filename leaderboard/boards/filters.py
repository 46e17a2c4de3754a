"""Narrow a ranking to some of its rows, without touching their ranks."""

from dataclasses import dataclass

from leaderboard.models import Entry


@dataclass(frozen=True)
class Filters:
    """Named as in a URL, with the model and harness as slugs. Empty lets every row through."""

    q: str = ""
    model: str = ""
    harness: str = ""
    mode: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def admit(self, entry: Entry) -> bool:
        return (
            self.model in ("", entry.model.slug)
            and self.harness in ("", entry.harness_version.harness.slug)
            and self.mode in ("", entry.settings.get("mode"))
            and (not self.q or _mentions(entry, self.q))
        )


def _mentions(entry: Entry, search: str) -> bool:
    """Whether each word of the search is somewhere in the row's names or settings."""
    model, version = entry.model, entry.harness_version
    parts = [model.name, model.slug, model.organization, version, version.harness.slug]
    parts += [entry.owner or "", *entry.settings.values()]
    text = _folded(" ".join(map(str, parts)))
    return all(word in text for word in _folded(search).split())


def _folded(text: str) -> str:
    """Names are punctuated in many ways, and "opus 4.7" must find claude-opus-4-7."""
    return text.casefold().replace(".", "-").replace("_", "-")
