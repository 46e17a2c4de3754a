"""A task's starting project, checked out, set up and compiled once, and then shared."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.task_files import write_starting_files
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.digests import digests_of, sha256_of
from fullpass_formats.files.trees import read_tree
from grading.build.cache import key_of
from grading.environments.python import INSTALLED
from grading.environments.runtime import Runtime
from grading.environments.store import Store, is_stored
from grading.faults import EnvironmentFailed, PlatformFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Mount, Sandbox
from grading.sandbox.execution import run
from grading.suites.commands import PROJECT, shell_command

# Python trusts bytecode whose source has the same size and second, so a starting file must never
# share its second with the submission's version of it.
_LONG_AGO = 1_000_000_000
_COMPILE = "python -m compileall -q -x '/(tests|docs?|examples)/' . > /dev/null 2>&1 || true"
_SETUP_SECONDS = 1800
# There is no network, and the shared environment is read-only.
_PIP_SETTINGS = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    # pip reads this one inverted: 0 turns isolation off.
    "PIP_NO_BUILD_ISOLATION": "0",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


@dataclass(frozen=True)
class Project:
    """It holds no hidden file and nothing of any submission."""

    folder: Path
    # What the setup command installed.
    installed: Path
    # The SHA-256 of each starting file, before the setup command ran.
    digests: dict[str, str]


def is_prepared(task: Task, options: GradingOptions) -> bool:
    """Whether a task with a `project_id` can be graded without its starting files."""
    return options.sandbox and is_stored(_key(task), options)


def prepared_project(task: Task, runtime: Runtime, store: Store, sandbox: Sandbox) -> Project:
    if sandbox.enabled:
        entry = store.use(_key(task), partial(_prepare_into, task, runtime, sandbox))
    else:
        # Without mounts, what the setup wrote is tied to the folder that it ran in.
        entry = _prepare(task, runtime, sandbox)
    digests = json.loads((entry / "digests.json").read_bytes())
    return Project(entry / "project", entry / "installed", digests)


def _key(task: Task) -> str:
    assert task.tests, "Only a task with tests has a prepared project."
    files: object = task.repository.commit if task.repository else task.project_id
    if not files:
        files = list(digests_of(read_tree(task.starting_app)).items())
    environment = task.environment and task.environment.model_dump(mode="json")
    setup = task.tests.setup and [task.tests.setup, task.tests.variables]
    return key_of("project", files, environment, setup)


def _prepare_into(task: Task, runtime: Runtime, sandbox: Sandbox, entry: Path) -> None:
    # It is made in the scratch folder, since the sandbox's user may be unable to reach the store.
    made = _prepare(task, runtime, sandbox)
    subprocess.run(["mv", *made.iterdir(), entry], capture_output=True, check=True)


def _prepare(task: Task, runtime: Runtime, sandbox: Sandbox) -> Path:
    assert task.tests, "Only a task with tests has a prepared project."
    if not task.repository and not task.starting_app.is_dir():
        raise PlatformFault("The task's starting project left the cache just before it was needed.")
    entry = sandbox.new_folder()
    project, installed = entry / "project", entry / "installed"
    installed.mkdir()
    digests = {}
    for path, file in write_starting_files(task, project).items():
        digests[path] = sha256_of(file)
        os.utime(file, (_LONG_AGO, _LONG_AGO))
    (entry / "digests.json").write_text(json.dumps(digests))
    if task.tests.setup:
        for add in runtime.additions:
            add(project)
    sandbox.hand_over(entry)

    mounts = [Mount(project, PROJECT), Mount(installed, INSTALLED)]
    pip = _PIP_SETTINGS | {"PIP_PREFIX": str(INSTALLED if sandbox.enabled else installed)}
    compiles = sandbox.enabled and task.environment and task.environment.python
    for line in filter(None, (task.tests.setup, _COMPILE if compiles else "")):
        command = shell_command(
            line, mounts, runtime, sandbox, installed, variables=pip | task.tests.variables
        )
        if not (result := run(sandbox, command, _SETUP_SECONDS)).ok:
            message = "The task's setup command failed on its untouched project."
            raise EnvironmentFailed(message, result.output[-4000:])
    return entry
