"""Normalise relative paths from any operating system, and resolve links by their names alone."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from fullpass_formats.control_characters import storable
from fullpass_formats.problems import InvalidInput, ProblemList

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_LONGEST_NAME_BYTES = 255
_LONGEST_PATH_BYTES = 1000


def is_skipped(name: str) -> bool:
    """Whether a file or folder is no part of an app."""
    return name in ("node_modules", ".git") or is_added_by_macos(name)


def is_added_by_macos(name: str) -> bool:
    """Its tar adds a `._name` for each file."""
    return name in ("__MACOSX", ".DS_Store") or name.startswith("._")


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def split(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")]


def safe_parts(path: str) -> list[str]:
    """Split a path that must stay below the folder it is joined to."""
    parts = split(path)
    if is_absolute(path):
        message = "The path is absolute. Give paths from the top of the folder."
        raise InvalidInput.because("absolute_path", message, path)
    if ".." in parts:
        message = 'The path has ".." in it, so it could leave its folder. Spell it without.'
        raise InvalidInput.because("escaping_path", message, path)
    return parts


def require_storable(path: str) -> None:
    if storable(path) != path:
        message = (
            "The name is not UTF-8 text, so its letters cannot be known. Pack the folder with "
            "UTF-8 names (in 7-Zip, with the parameter cu=on), or rename it in ASCII."
        )
        raise InvalidInput.because("bad_name", message, path)
    encoded = path.encode()
    longest_name = max(map(len, encoded.split(b"/")))
    if len(encoded) > _LONGEST_PATH_BYTES or longest_name > _LONGEST_NAME_BYTES:
        message = (
            f"A name may have {_LONGEST_NAME_BYTES} bytes and a path {_LONGEST_PATH_BYTES}. "
            "Shorten it."
        )
        raise InvalidInput.because("name_too_long", message, path)


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first, without the top."""
    while path := path.rpartition("/")[0]:
        yield path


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
