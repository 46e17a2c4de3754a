"""Build and picture a task's starting app, once for each content and browser."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.digests import digests_of
from grading.browser.chromium import Chromium
from grading.build.builder import Builder
from grading.build.cache import key_of
from grading.evidence import printable
from grading.faults import SubmissionFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sites.site import Site
from grading.sites.static import StaticSite


@dataclass(frozen=True)
class FirstLoad:
    image: bytes
    console: str


class StartingApp:
    """A failure is never kept, since a busy machine may have caused it."""

    def __init__(
        self,
        task: Task,
        sandbox: Sandbox,
        builder: Builder,
        chromium: Chromium,
        options: GradingOptions,
    ) -> None:
        self._task, self._source = task, task.starting_app
        self._sandbox, self._options = sandbox, options
        self._builder, self._chromium = builder, chromium
        self._cache = options.open_build_cache()

    @cached_property
    def site(self) -> Site | None:
        """None if it does not build."""
        # A server's build is tied to the folder that it was made in.
        cache = None if self._task.server else self._cache
        if cache and cache.take(self._key, copy := self._sandbox.new_folder()):
            return StaticSite(copy, self._task.entry)
        try:
            site = self._builder.site(self._source, log=lambda _: None)
        except SubmissionFault:
            return None
        if cache and isinstance(site, StaticSite) and not site.folder.is_relative_to(self._source):
            cache.put(self._key, site.folder)
        return site

    def first_load(self) -> FirstLoad | None:
        """None if it does not build or load."""
        if not self._cache:
            return self._visit()
        key = key_of("first load", self._key, self._chromium.version(), self._options.cdn.hosts)
        folder = self._sandbox.new_folder()
        image, console = folder / "image.png", folder / "console.txt"
        if self._cache.take(key, folder):
            return FirstLoad(image.read_bytes(), console.read_text(encoding="utf-8"))
        if self.site is None:
            return None
        # Other runs will be shown this, so it comes from a browser that no submission has been in.
        self._chromium.kill()
        if seen := self._visit():
            image.write_bytes(seen.image)
            console.write_text(seen.console, encoding="utf-8")
            self._cache.put(key, folder)
        return seen

    def _visit(self) -> FirstLoad | None:
        if self.site is None:
            return None
        attempt = self._chromium.observe(self.site, lambda session: session.load().screenshot())
        if attempt.fault or not attempt.seen:
            return None
        return FirstLoad(attempt.seen, printable("\n".join(attempt.events.console)))

    @cached_property
    def _key(self) -> str:
        paths = filter(Path.is_file, self._source.rglob("*"))
        files = digests_of({str(path.relative_to(self._source)): path for path in paths})
        task, options = self._task, self._options
        settings = repr([task.environment, task.server, task.entry, task.output, task.viewport])
        return key_of("starting app", files, settings, options.npm_registry, options.sandbox)
