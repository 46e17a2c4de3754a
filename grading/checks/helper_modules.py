"""Let checks.py import the Python files beside it."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType

from grading.checks.assertions import compile_explained


def allow_importing(files: Sequence[Path]) -> None:
    """Installed modules keep their names, so a helper cannot replace one that the grader needs."""
    sys.meta_path.append(_Finder({file.stem: file for file in files}))


class _Finder(MetaPathFinder):
    def __init__(self, files: dict[str, Path]) -> None:
        self._files = files

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if file := self._files.get(fullname):
            return spec_from_file_location(fullname, file, loader=_Loader(fullname, str(file)))
        return None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Writes no bytecode, which would change the benchmark's folder."""
        return compile_explained(Path(self.path))
