"""What a harness changed in a starting project."""

import filecmp
from dataclasses import dataclass
from typing import Self

from fullpass_formats.files.trees import Tree

# Running a project's tests leaves these, and they are no part of the harness's work.
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})


@dataclass(frozen=True)
class Changes:
    files: Tree
    deleted: list[str]

    @classmethod
    def between(cls, starting: Tree, finished: Tree) -> Self:
        files = {
            path: file
            for path, file in finished.items()
            if _CACHES.isdisjoint(path.split("/"))
            and not (path in starting and filecmp.cmp(starting[path], file, shallow=False))
        }
        return cls(files, sorted(starting.keys() - finished.keys()))
