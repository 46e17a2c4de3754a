"""Build and picture a task's starting app, once for each content and browser."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grading.browser.chromium import Chromium
from grading.build.builder import Builder
from grading.build.cache import key_of
from grading.evidence import printable
from grading.faults import SubmissionFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox


@dataclass(frozen=True)
class FirstLoad:
    image: bytes
    console: str


class StartingApp:
    """A failure is never kept, since a busy machine may have caused it."""

    def __init__(
        self,
        source: Path,
        sandbox: Sandbox,
        builder: Builder,
        chromium: Chromium,
        options: GradingOptions,
    ) -> None:
        self._source, self._sandbox, self._options = source, sandbox, options
        self._builder, self._chromium = builder, chromium
        self._shelf = options.shelf()

    @cached_property
    def site(self) -> Path | None:
        """None if it does not build."""
        if self._shelf and self._shelf.take(self._key, copy := self._sandbox.new_folder()):
            return copy
        try:
            site = self._builder.build(self._source, log=lambda _: None)
        except SubmissionFault:
            return None
        if self._shelf and site != self._source:
            self._shelf.put(self._key, site)
        return site

    def first_load(self) -> FirstLoad | None:
        """None if it does not build or load."""
        if not self._shelf:
            return self._visit()
        key = key_of("first load", self._key, self._chromium.version(), self._options.cdn.hosts)
        folder = self._sandbox.new_folder()
        image, console = folder / "image.png", folder / "console.txt"
        if self._shelf.take(key, folder):
            return FirstLoad(image.read_bytes(), console.read_text(encoding="utf-8"))
        # Other runs will be shown this, so it comes from a browser that no submission has been in.
        self._chromium.kill()
        if seen := self._visit():
            image.write_bytes(seen.image)
            console.write_text(seen.console, encoding="utf-8")
            self._shelf.put(key, folder)
        return seen

    def _visit(self) -> FirstLoad | None:
        if self.site is None:
            return None
        try:
            with self._chromium.visit(self.site) as visit:
                image = visit.screenshot()
        except SubmissionFault:
            return None
        return FirstLoad(image, printable("\n".join(visit.console)))

    @cached_property
    def _key(self) -> str:
        files = []
        for path in sorted(filter(Path.is_file, self._source.rglob("*"))):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            files.append((str(path.relative_to(self._source)), digest))
        return key_of("starting app", files, self._options.npm_registry, self._options.sandbox)
