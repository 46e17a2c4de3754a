"""Environments in a container, for a task of our own format that names an image or a Dockerfile."""

import json
import posixpath
import shlex
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks.compose_files import Build, Service, ServiceHealthcheck
from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, EnvironmentConfig
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.file_names import is_skipped, parents
from fullpass_formats.files.trees import below, read_tree, sha256_of, write_tree
from fullpass_formats.limits import DEFAULT_LIMITS
from grading.cache import key_of
from grading.environments.base import (
    LAYER,
    Environment,
    Project,
    check_out,
    digests_in,
    identity_of_files,
)
from grading.environments.containers.blueprints import Blueprint
from grading.environments.containers.container import Container
from grading.environments.containers.images import ImageSource, described
from grading.environments.containers.layers import (
    LayerContents,
    apply_layer,
    files_at,
    read_contents,
)
from grading.environments.containers.services import Containers
from grading.environments.store import Store
from grading.patches.changes import UNREAD, Changes
from grading.sandbox.bubblewrap import Sandbox

_CONFIG = EnvironmentConfig(network_mode="no-network")
# An image's own command is not run, so what its check asks for may never be there.
_NO_CHECK = ServiceHealthcheck(disable=True)
_DEFAULT_WORKDIR = "/project"
# The image may hold the project already, built. So files that it has there are kept.
_RECIPE = """\
FROM {image}
COPY --chown={user} project {copy}
WORKDIR {workdir}
RUN {steps}
"""
_STEPS = """if [ -d /tmp/fullpass-project ]; then
    tar -cf - -C /tmp/fullpass-project . | tar -xf - --skip-old-files || exit
    rm -rf /tmp/fullpass-project
fi
exec env {variables} $(command -v bash || echo sh) -c {setup}"""


def blueprint_of(task: Task) -> Blueprint:
    """The task's image alone, with no project in it."""
    assert task.environment, "The task names an image or a Dockerfile."
    folder, name = posixpath.split(task.environment.dockerfile or "")
    build = Build(context=folder or ".", dockerfile=name) if name else None
    service = Service(image=task.environment.image or "", build=build, healthcheck=_NO_CHECK)
    return Blueprint(task.folder, _CONFIG, {MAIN_SERVICE: service})


class ContainerProject(Project):
    """The project and its setup become an image of their own, on top of the task's."""

    def __init__(self, task: Task, containers: Containers, store: Store, sandbox: Sandbox) -> None:
        assert task.tests, "Only a task with tests has a prepared project."
        self._containers, self._sandbox = containers, sandbox
        self._contents = cache(self._read)
        self.image = containers.image_of(blueprint_of(task))
        files = store.use(
            key_of("starting files", identity_of_files(task)), lambda entry: _check_out(task, entry)
        )
        self.digests = digests_in(files)
        self.starting = {path: files / "project" / path for path in self.digests}

        config = described(containers.api, self.image)["Config"]
        self._workdir = (own := _project_folder(config)) or _DEFAULT_WORKDIR
        variables = shlex.join(f"{name}={value}" for name, value in task.tests.variables.items())
        steps = _STEPS.format(variables=variables, setup=shlex.quote(task.tests.setup))
        recipe = _RECIPE.format(
            image=self.image,
            user=config.get("User") or "0",
            # A folder that WORKDIR makes would be root's.
            copy="/tmp/fullpass-project" if own else self._workdir,
            workdir=self._workdir,
            steps=json.dumps(["sh", "-c", steps]),
        )
        key = key_of(files.name, recipe)
        # Podman cannot take a Dockerfile from outside the folder, which other tasks may be reading.
        (draft := files / uuid.uuid4().hex).write_text(recipe)
        ready = containers.images.get(
            ImageSource("", files, draft.replace(files / key).name, identity=key)
        )
        service = Service(image=ready, healthcheck=_NO_CHECK)
        self._blueprint = Blueprint(task.folder, _CONFIG, {MAIN_SERVICE: service})
        self.after_setup = read_tree(store.use(key_of("after setup", ready), self._note_changed))

    def _read(self, layer: Path) -> LayerContents:
        own = {f"{self._workdir}/{path}" for path in self.starting}
        return read_contents(layer, self._sandbox.new_folder(), own)

    def _note_changed(self, entry: Path) -> None:
        with self.start() as container:
            paths = {container.path_of(path): path for path, known in self.digests.items() if known}
            most = DEFAULT_LIMITS.unpacked_bytes
            found = files_at(container, paths, self._sandbox.scratch, most)
        files = {paths[path]: file for path, file in found.items()}
        write_tree({p: f for p, f in files.items() if sha256_of(f) != self.digests[p]}, entry)

    @contextmanager
    def start(self) -> Iterator[Container]:
        with self._containers.start(self._blueprint) as started:
            yield started[MAIN_SERVICE]

    def changes_of_layer(self, layer: Path) -> Changes:
        return {LAYER: layer} | self._in_project(layer)

    def apply(self, changes: Changes, environment: Environment) -> None:
        assert isinstance(environment, Container), "It was started from this project."
        if not (layer := changes.get(LAYER)):
            environment.put(changes)
            return
        submitted = self._in_project(layer)
        dropped = set(map(environment.path_of, submitted.keys() - changes.keys()))
        # A folder that the layer deletes, empties or replaces would take their files with it.
        above = {folder + end for path in dropped for folder in parents(path) for end in ("", "/")}
        environment.put({path: None for path, file in changes.items() if not file})
        contents = self._contents(layer)
        apply_layer(environment, contents, leave_out=dropped | (above & _entries(contents).keys()))
        # These may since have been merged with what the setup did, or have had tests restored.
        environment.put({p: new for p, new in changes.items() if new not in (None, UNREAD, layer)})

    def _in_project(self, layer: Path) -> Changes:
        """Every change, in whatever form, since one that is not here cannot be dropped."""
        entries, top = _entries(self._contents(layer)), f"{self._workdir}/"
        replaced = {path.rstrip("/") for path in entries}
        gone = (path for path in self.starting if not replaced.isdisjoint(parents(top + path)))
        return dict.fromkeys(gone) | {
            path: file
            for path, file in below(entries, self._workdir).items()
            if path.rpartition("/")[2] and not any(map(is_skipped, path.split("/")))
        }


def _project_folder(image: Mapping[str, Any]) -> str:
    """Its working directory, unless that is / or GOPATH, where Go keeps every module's source."""
    folder = (image.get("WorkingDir") or "").rstrip("/")
    return "" if f"GOPATH={folder}" in (image.get("Env") or ()) else folder


def _entries(layer: LayerContents) -> Changes:
    return layer.changes | dict.fromkeys(layer.others, UNREAD)


def _check_out(task: Task, entry: Path) -> None:
    check_out(task, entry, "project")
