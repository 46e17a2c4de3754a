"""Build and picture a task's starting app, once for each content and browser."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.digests import digests_of
from grading.browser.chromium import Chromium
from grading.build.builder import Builder
from grading.build.manifest import has_build_script, read_manifest
from grading.cache import key_of
from grading.environments.store import Store
from grading.evidence import printable
from grading.faults import BuildFailed, SubmissionFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sites.site import Site
from grading.sites.static import StaticSite

_IMAGE, _CONSOLE = "image.png", "console.txt"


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

    @cached_property
    def site(self) -> Site | None:
        """None if it does not build."""
        try:
            # A server's build is tied to the folder that it was made in.
            if self._task.server or not has_build_script(read_manifest(self._source)):
                return self._builder.site(self._source, log=lambda _: None)
            build = partial(self._builder.build, self._source, log=lambda _: None)
            with Store(self._sandbox, self._options) as store:
                return StaticSite(store.copy_of(self._key, build), self._task.entry)
        except SubmissionFault:
            return None

    def first_load(self) -> FirstLoad | None:
        """None if it does not build or load."""
        key = key_of("first load", self._key, self._chromium.version(), self._options.cdn.hosts)
        try:
            with Store(self._sandbox, self._options) as store:
                folder = store.copy_of(key, self._picture)
        except SubmissionFault:
            return None
        return FirstLoad((folder / _IMAGE).read_bytes(), (folder / _CONSOLE).read_text("utf-8"))

    def _picture(self) -> Path:
        if self.site is None:
            raise BuildFailed("The starting app does not build.")
        if self._options.keeps_builds:
            # Other runs will be shown this, so no submission may have been in its browser.
            self._chromium.kill()
        observed = self._chromium.observe(self.site, lambda session: session.load().screenshot())
        if observed.fault:
            raise observed.fault
        assert observed.seen is not None
        folder = self._sandbox.new_folder()
        (folder / _IMAGE).write_bytes(observed.seen)
        (folder / _CONSOLE).write_text(printable("\n".join(observed.events.console)), "utf-8")
        return folder

    @cached_property
    def _key(self) -> str:
        paths = filter(Path.is_file, self._source.rglob("*"))
        files = digests_of({str(path.relative_to(self._source)): path for path in paths})
        task, options = self._task, self._options
        settings = repr([task.environment, task.server, task.entry, task.output, task.viewport])
        return key_of("starting app", files, settings, options.npm_registry, options.sandbox)
