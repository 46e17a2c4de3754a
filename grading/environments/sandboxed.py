"""Environments in the bubblewrap sandbox, for tasks with no image."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import source_from_cache
from pathlib import Path

from fullpass_formats.benchmarks.task_files import starting_files
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import is_plain_file, read_tree, sha256_of, write_tree
from grading.cache import key_of
from grading.environments.base import (
    REPEATABLE,
    Environment,
    Project,
    check_out,
    digests_in,
    identity_of_files,
)
from grading.environments.installers.languages import runtime_of
from grading.environments.installers.python import INSTALLED, INSTALLED_VARIABLE
from grading.environments.installers.runtime import Runtime
from grading.environments.store import Store, is_stored
from grading.faults import EnvironmentFailed
from grading.options import GradingOptions
from grading.patches.changes import Changes, lay_changes
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Mount, Sandbox
from grading.sandbox.copies import copy_folder, has_overlays, overlay
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Completed, run
from grading.sandbox.scratch import remove_tree

# Every sandbox sees the project here, so what a setup command wrote holds for later tasks.
PROJECT = Path("/project")
# With -I, no file of the project is run, so other projects can trust the bytecode.
_COMPILE = "python -I -m compileall -q -x '/(tests|docs?|examples)/' . > /dev/null 2>&1 || true"
_SETUP_SECONDS = 1800
# An image has its own time zone and locale. Here they would be the worker's.
_PLACE = {"TZ": "UTC", "LANG": "C.UTF-8"}
# There is no network, and the shared environment is read-only.
_PIP_SETTINGS = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    # pip reads this one inverted: 0 turns isolation off.
    "PIP_NO_BUILD_ISOLATION": "0",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


class SandboxEnvironment(Environment):
    """A writable view of the shared project. Put files before any command has run in it."""

    def __init__(self, mount: Mount, runtime: Runtime, sandbox: Sandbox, installed: Path) -> None:
        self._mount, self._runtime, self._sandbox = mount, runtime, sandbox
        self._installed = installed
        self.workdir = str(mount.target if sandbox.enabled else mount.source)
        self.logs = str(sandbox.new_folder())

    def exec(
        self,
        line: str,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        user: str = "",
        kept_bytes: int = KEPT_OUTPUT_BYTES,
    ) -> Completed:
        for add in self._runtime.additions:
            add(self._mount.source)
        self._sandbox.chown(self._mount.source)
        command = _shell_command(
            line, [self._mount], self._runtime, self._sandbox, self._installed, variables or {}
        )
        command = replace(command, writable=[Path(self.logs)])
        return run(self._sandbox, command, seconds, kept_bytes=kept_bytes)

    def put(self, changes: Changes) -> None:
        lay_changes(changes, self._mount.source, overlay=bool(self._mount.below))

    def get(self, path: str, most_bytes: int) -> dict[str, Path]:
        """Of the working directory, only what was put or written is sure to be found."""
        top, found = self._mount.source / path, dict[str, Path]()
        below = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
        for file in (top, *below) if top.resolve() == top else ():
            if is_plain_file(file) and file.stat().st_size <= most_bytes:
                most_bytes -= file.stat().st_size
                found[str(path / file.relative_to(top))] = file
        return found


class SandboxedProject(Project):
    """Its environments are overlays where bubblewrap and the kernel allow, and otherwise copies."""

    def __init__(self, task: Task, store: Store, sandbox: Sandbox, options: GradingOptions) -> None:
        assert task.tests, "Only a task with tests has a prepared project."
        self._store, self._sandbox = store, sandbox
        self._runtime = runtime = runtime_of(task, store, sandbox, options)
        if sandbox.enabled:
            entry = store.use(_key(task), partial(_prepare_into, task, runtime, store, sandbox))
            self._original = entry / "project"
        else:
            # Without mounts, what the setup wrote is tied to the folder that it ran in.
            entry = _prepare(task, runtime, store, sandbox)
            self._original = (entry / "project").rename(entry / "original")
        self._entry, self.modules, self.digests = entry, runtime.modules, digests_in(entry)
        before = read_tree(entry / "before")
        self.starting = {path: self._original / path for path in self.digests} | before
        changed = {path: self._original / path for path in before}
        self.after_setup = {path: file for path, file in changed.items() if is_plain_file(file)}
        if task.tests.setup:
            installed = store.share(entry / "installed", at=INSTALLED)
            self._runtime = replace(runtime, readable=(*runtime.readable, installed))

    @contextmanager
    def start(self) -> Iterator[Environment]:
        mount = overlay(self._sandbox, self._below, PROJECT) if self._below else self._copy()
        yield SandboxEnvironment(mount, self._runtime, self._sandbox, self._entry / "installed")

    @cached_property
    def _below(self) -> Path | None:
        return self._store.within_reach(self._original) if has_overlays(self._sandbox) else None

    def _copy(self) -> Mount:
        # Without a sandbox, the tests run at the path where the setup command ran.
        copy = self._sandbox.new_folder() if self._sandbox.enabled else self._entry / "project"
        remove_tree(copy)
        copy_folder(self._original, copy)
        return Mount(copy, PROJECT)


def is_prepared(task: Task, options: GradingOptions) -> bool:
    """Whether a task with a `project_id` can be graded without its starting files."""
    return options.sandbox and is_stored(_key(task), options)


def _key(task: Task) -> str:
    assert task.tests, "Only a task with tests has a prepared project."
    environment = task.environment and task.environment.model_dump(mode="json")
    setup = task.tests.setup and [task.tests.setup, task.tests.variables]
    return key_of("sandboxed project", identity_of_files(task), environment, setup)


def _prepare_into(
    task: Task, runtime: Runtime, store: Store, sandbox: Sandbox, entry: Path
) -> None:
    # It is made in the scratch folder, since the sandbox's user may be unable to reach the store.
    made = _prepare(task, runtime, store, sandbox)
    subprocess.run(["mv", *made.iterdir(), entry], capture_output=True, check=True)


def _prepare(task: Task, runtime: Runtime, store: Store, sandbox: Sandbox) -> Path:
    assert task.tests, "Only a task with tests has a prepared project."
    entry = sandbox.new_folder()
    project, installed = entry / "project", entry / "installed"
    installed.mkdir()
    check_out(task, entry, project.name)
    if task.tests.setup:
        for add in runtime.additions:
            add(project)
    compiles = sandbox.enabled and task.environment and task.environment.python
    if compiles and not task.tests.setup:
        _share_bytecode(entry, runtime, store)
    sandbox.chown(entry)

    mounts = [Mount(project, PROJECT), Mount(installed, INSTALLED)]
    pip = _PIP_SETTINGS | {"PIP_PREFIX": str(INSTALLED if sandbox.enabled else installed)}
    steps = [(task.tests.setup, pip | task.tests.variables)] if task.tests.setup else []
    for line, variables in [*steps, (_COMPILE, {})] if compiles else steps:
        command = _shell_command(line, mounts, runtime, sandbox, installed, variables)
        if not (result := run(sandbox, command, _SETUP_SECONDS)).ok:
            message = "The task's setup command failed on its untouched project."
            raise EnvironmentFailed(message, result.output[-4000:])
    _keep_originals(task, entry)
    return entry


def _share_bytecode(entry: Path, runtime: Runtime, store: Store) -> None:
    """Copy the bytecode of equal files from the environment's last project, and offer this one's.

    Compiling is most of the preparation, and a repository's commits share most of their files.
    Only the compiler may have written what is shared, so the project has no setup and no bytecode.
    """
    digests = digests_in(entry)
    if any("__pycache__" in path for path in digests):
        return
    (mark := entry / key_of("bytecode", list(map(str, runtime.programs)))).touch()
    if not (last := store.newest_with(mark.name)):
        return
    shared = digests.items() & digests_in(last).items()
    equal = {f"project/{path}" for path, digest in shared if digest}
    for file in last.glob("project/**/__pycache__/*.pyc"):
        path = file.relative_to(last)
        # A source with a dot in its name has no name here, and is compiled again.
        with suppress(ValueError):
            if source_from_cache(path) in equal:
                (entry / path).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, entry / path)


def _keep_originals(task: Task, entry: Path) -> None:
    """A submitter's patch is made against the files as they were before the setup."""
    (entry / "before").mkdir()
    if not (task.tests and task.tests.setup):
        return
    changed = [
        path
        for path, digest in digests_in(entry).items()
        if digest
        and not (is_plain_file(file := entry / "project" / path) and sha256_of(file) == digest)
    ]
    if changed:
        with starting_files(task) as files:
            write_tree({path: files[path] for path in changed}, entry / "before")


def _shell_command(
    line: str,
    mounts: Sequence[Mount],
    runtime: Runtime,
    sandbox: Sandbox,
    installed: Path,
    variables: Mapping[str, str],
) -> Command:
    """The first mount is the project. `installed` is where its setup installs it, on the host."""
    prefix = INSTALLED if sandbox.enabled else installed
    path = ":".join(map(str, (prefix / "bin", *runtime.programs, SYSTEM_PATH)))
    places = {"PATH": path, INSTALLED_VARIABLE: str(prefix)}
    return Command(
        [shutil.which("bash", path=SYSTEM_PATH) or "sh", "-c", line],
        mounts[0].source,
        readable=runtime.readable,
        environment={**REPEATABLE, **_PLACE, **places, **runtime.variables, **variables},
        mounts=mounts,
    )
