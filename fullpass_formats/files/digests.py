"""The SHA-256 of a file, and of each file of a tree."""

import hashlib
from collections.abc import Mapping
from pathlib import Path


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def digests_of(tree: Mapping[str, Path]) -> dict[str, str]:
    """In the order of the paths, so that equal trees serialise alike."""
    return {path: sha256_of(file) for path, file in sorted(tree.items())}
