"""The SHA-256 of a file, and of each file of a tree."""

import hashlib
import stat
from collections.abc import Mapping
from pathlib import Path


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def digests_of(tree: Mapping[str, Path]) -> dict[str, str]:
    """In the order of the paths, so that equal trees serialise alike."""
    return {path: fingerprint(place) for path, place in sorted(tree.items())}


def fingerprint(place: Path) -> str:
    """A plain file's SHA-256. It differs for an executable file, a link and a folder."""
    if place.is_symlink():
        return f"link to {place.readlink()}"
    if place.is_dir():
        return "folder"
    return sha256_of(place) + (" executable" if place.stat().st_mode & stat.S_IXUSR else "")
