"""Find where links lead by looking at names alone, so that no real link is ever followed."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from fullpass_formats.control_characters import storable
from fullpass_formats.files.file_names import is_absolute, split
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput

_MOST_HOPS = 8


def reach(link: str, target: str) -> str | None:
    """The folder that a link stays within, whatever else is added to the tree or taken from it.

    None if it leaves the tree, or could: after a name, ".." depends on what that name is.
    """
    names, folders = [n for n in target.split("/") if n not in ("", ".")], link.split("/")[:-1]
    climbs = len(list(takewhile(lambda name: name == "..", names)))
    is_plain = target and storable(target) == target and names == split(target)
    if not is_plain or is_absolute(target) or climbs > len(folders) or ".." in names[climbs:]:
        return None
    return "/".join(folders[: len(folders) - climbs])


@dataclass(frozen=True)
class Links:
    files: Collection[str]
    # Each link's path, and what it points to from its own folder.
    targets: Mapping[str, str]
    # These stay links, so it is no problem if they lead to no file.
    kept: Collection[str] = ()

    def copies(self, escaping: ProblemList, unusable: ProblemList) -> Iterator[tuple[str, str]]:
        """Yield each path that the links add, with the file that holds its bytes.

        A link to a folder brings that folder's files, but not its own links to folders: those
        could multiply without end.
        """
        sources = {path: path for path in self.files}
        other_links: dict[str, str | None] = {}
        for link in self.targets:
            with (ProblemList() if link in self.kept else escaping).collecting():
                target = self._resolve(link)
                if target is not None and target in self.files:
                    sources[link] = target
                    yield link, target
                else:
                    other_links[link] = target

        ordered = sorted(sources)
        for link, target in other_links.items():
            inside: list[str] = []
            if target and not link.startswith(f"{target}/"):
                # "0" is the character after "/", so these bound the folder's contents.
                first, last = (bisect_left(ordered, target + end) for end in "/0")
                inside = ordered[first:last]
                yield from ((link + path.removeprefix(target), sources[path]) for path in inside)
            if not inside and link not in self.kept:
                message = "This link loops or leads to no file, so it was left out."
                unusable.add("link_left_out", message, link)

    def _resolve(self, link: str) -> str | None:
        """The path that a link finally points to, or None if the links form a loop."""
        *reached, name = link.split("/")
        ahead, hops = [name], 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                if not reached:
                    raise _escape(link)
                reached.pop()
            elif (target := self.targets.get("/".join([*reached, part]))) is None:
                reached.append(part)
            elif is_absolute(target):
                raise _escape(link)
            elif (hops := hops + 1) > _MOST_HOPS:
                return None
            else:
                ahead.extend(reversed(split(target)))
        return "/".join(reached)


def _escape(link: str) -> InvalidInput:
    message = "This link leads outside the files given. Put a copy of its target in its place."
    return InvalidInput.because("escaping_link", message, link)
