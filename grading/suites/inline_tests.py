"""Put back the listed tests that lie inside source files: Rust's own, and Python's doctests.

Such a file cannot be restored whole, since the fix may be in it too.
"""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from grading.patches.changes import UNREAD, Changes
from grading.suites.source_files import PythonSource, RustSource, Source
from grading.suites.submission import SuiteFiles, content_of
from grading.verifiers.syntax import edited


class InlineTests:
    """They are the project's, or the solution's where that changes or adds a listed one."""

    def __init__(
        self,
        listed: Sequence[str],
        files: SuiteFiles,
        starting: Mapping[str, Path],
        reference: Callable[[], Changes],
        new_folder: Callable[[], Path],
    ) -> None:
        self._files, self._starting = files, starting
        self._reference, self._new_folder = reference, new_folder
        self._words = set(re.findall(r"\w+", " ".join(listed)))
        # A doctest is named as its owner is imported.
        names = (name.rpartition("::")[2] for name in listed)
        self._dotted = [f".{name}" for name in names if re.fullmatch(r"[\w.]+", name)]

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """Each file that has such tests, in the version that they are taken from."""
        # Most tasks have none, and then the reference need not be read.
        if not any(map(self._may_have_tests, self._starting)):
            return {}
        reference, found = self._reference(), {}
        for path in sorted(filter(self._may_have_tests, {*self._starting, *reference})):
            before = content_of(self._starting.get(path))
            after = content_of(reference[path]) if path in reference else before
            solved = self._source(path, after)
            if not (tests := solved.listed_tests()):
                continue
            # The project's will do only if the solution did no more than add unlisted ones.
            project = solved if after == before else self._source(path, before)
            is_kept = tests == project.listed_tests() and project.parts() <= solved.parts()
            found[path] = before if is_kept else solved.without_own_tests(project)
        return found

    def restored(self, changes: Changes) -> Changes:
        """A link, or a file that was not read, could hide other tests, so it is left out."""
        kept = dict(changes)
        for path in self.sources:
            place = self._place_of(path, changes)
            if (file := changes.get(place)) and (file == UNREAD or file.is_symlink()):
                del kept[place]
        return kept | self.grafted(kept, self.sources)

    def grafted(self, changes: Changes, sources: Mapping[str, bytes]) -> Changes:
        """The submitted files that differ once they have the tests of these `sources`."""
        grafts = Changes()
        for path, source in sources.items():
            place = self._place_of(path, changes)
            given = changes.get(place, self._starting.get(place))
            if given and (whole := self._with_tests(path, given, source)):
                grafts[place] = file = self._new_folder() / "source"
                file.write_bytes(whole)
                shutil.copymode(given, file)
        return grafts

    def tampered_with(self, changes: Changes) -> list[str]:
        """The files whose changes to tests are lost. Tests that the solution adds are no change."""

        def is_tampered_with(path: str) -> bool:
            versions = (content_of(changes[path]), content_of(self._starting[path]))
            given, *own = (self._source(path, c).parts() for c in (*versions, self.sources[path]))
            return bool(versions[0]) and given not in own

        changed = changes.keys() & self.sources.keys() & self._starting.keys()
        return sorted(filter(is_tampered_with, changed))

    def _with_tests(self, path: str, given: Path, source: bytes) -> bytes | None:
        """None if the file has those tests already."""
        if (content := content_of(given)) in (b"", source):
            return None
        whole = edited(content, self._source(path, source).edits_to(self._source(path, content)))
        return whole if whole != content else None

    def _place_of(self, path: str, changes: Changes) -> str:
        """Rust takes a.rs and a/mod.rs for one module, so its tests can move between them."""
        module = path.removesuffix(".rs").removesuffix("/mod")
        forms = (path, f"{module}.rs", f"{module}/mod.rs")
        return next((form for form in forms if changes.get(form, self._starting.get(form))), path)

    def _may_have_tests(self, path: str) -> bool:
        is_python = path.endswith(".py") and _module_of(path) in self._modules
        return (is_python or path.endswith(".rs")) and self._files.is_source(path)

    @cached_property
    def _modules(self) -> set[str]:
        return {part for name in self._dotted for part in name.split(".")}

    def _source(self, path: str, content: bytes) -> Source:
        if path.endswith(".rs"):
            return RustSource(content, self._words)
        return PythonSource(content, _module_of(path), self._dotted)


def _module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
