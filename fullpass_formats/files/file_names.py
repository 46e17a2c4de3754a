"""Normalise relative paths, whichever operating system wrote them."""

import re
import unicodedata
from collections.abc import Iterator

from fullpass_formats.control_characters import storable
from fullpass_formats.problems import InvalidInput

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
