"""A writable view of the shared project, for one run of the tests."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from grading.environments.runtime import Runtime
from grading.environments.store import Store
from grading.patches.changes import Changes, lay_changes
from grading.sandbox.bubblewrap import Mount, Sandbox
from grading.sandbox.copies import copy_folder, has_overlays, overlay
from grading.sandbox.scratch import remove_tree
from grading.suites.commands import PROJECT
from grading.suites.projects import Project


class Workspaces:
    """Overlays where bubblewrap and the kernel allow them, and copies elsewhere."""

    def __init__(self, project: Project, runtime: Runtime, store: Store, sandbox: Sandbox) -> None:
        self._project, self._runtime = project, runtime
        self._store, self._sandbox = store, sandbox

    def new(self, layers: Iterable[Changes]) -> Mount:
        """The project with each layer of changes laid over it in turn."""
        mount = self._overlay() if self._has_overlays else self._copy()
        for changes in layers:
            lay_changes(changes, mount.source, overlay=self._has_overlays)
        for add in self._runtime.additions:
            add(mount.source)
        self._sandbox.hand_over(mount.source)
        return mount

    @cached_property
    def original(self) -> Path:
        """The unchanged project."""
        if self._sandbox.enabled:
            return self._project.folder
        return self._project.folder.rename(self._project.folder.with_name("original"))

    @cached_property
    def _has_overlays(self) -> bool:
        return has_overlays(self._sandbox)

    @cached_property
    def _below(self) -> Path:
        return self._store.within_reach(self.original)

    def _overlay(self) -> Mount:
        return overlay(self._sandbox, self._below, PROJECT)

    def _copy(self) -> Mount:
        original = self.original
        # Without a sandbox, the tests run at the path where the setup command ran.
        copy = self._sandbox.new_folder() if self._sandbox.enabled else self._project.folder
        remove_tree(copy)
        copy_folder(original, copy)
        return Mount(copy, PROJECT)
