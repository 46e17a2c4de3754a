"""What the engine mounts in a task's containers. No folder of the host is ever among it."""

import math
import mmap
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import docker

from fullpass_formats.benchmarks.compose_files import Volume
from grading.environments.containers.blueprints import Blueprint
from grading.environments.containers.client import ENGINE_ERRORS, create_container
from grading.environments.containers.container import Container, folder_entry

# Docker's own for a tmpfs. The task's options come later, and so win.
_TMPFS_OPTIONS = ("noexec", "nosuid", "nodev")


class Volumes:
    """Those of one set of containers. They are removed with its `stack`."""

    def __init__(
        self,
        api: docker.APIClient,
        blueprint: Blueprint,
        labels: Mapping[str, str],
        stack: ExitStack,
    ) -> None:
        self._api, self._folder, self._labels, self._stack = api, blueprint.folder, labels, stack
        mounts = [(each, v) for each in blueprint.services.values() for v in each.volumes]
        named = {volume.source for _, volume in mounts if volume.is_named}
        self._named = {source: self._new()["Name"] for source in named}
        # The task's own paths that must be real mounts, by their source in the Compose file.
        bound = [volume for service, volume in mounts if blueprint.is_bound(service, volume)]
        self.paths = {volume.source: blueprint.path_of(volume) for volume in bound}
        writable = {self.paths[volume.source] for volume in bound if not volume.read_only}
        # The engine follows links on the host, so what a service could swap for one is kept apart.
        self._places = {
            path: f"{'all' if writable.isdisjoint(_above(path)) else number}/{path}"
            for number, path in enumerate(sorted({*self.paths.values()}))
        }

    @cached_property
    def _copies(self) -> dict[str, Any]:
        """One volume holds a copy of each of `paths`."""
        return self._new()

    def fill(self, image: str, scratch: Path) -> None:
        """Files reach a volume only through a container that has mounted it.

        The image could leave links there, so none of it runs, and it cannot know the mount's name.
        """
        name = self._copies["Name"]
        host = {"network_mode": "none", "binds": [f"{name}:/{name}"]}
        with ExitStack() as stack:
            made = create_container(
                self._api, stack, image, ["-c", ":"], self._labels, host, entrypoint=["sh"]
            )
            container = Container(self._api, made, "/", 0, scratch)
            container.unpacks_at = f"/{name}"
            for path, place in self._places.items():
                copy_in(container, self._folder.parent / path, f"/{place}")

    def binds(self, mounts: Sequence[Volume], memory: int) -> Iterator[str]:
        """A tmpfs is made as a volume, since Docker's API puts no file in a container's own."""
        for volume in mounts:
            access = "ro" if volume.read_only else "rw"
            if tmpfs := volume.tmpfs:
                # Podman 4 would take "size" for a quota on its disk.
                pages = math.ceil((tmpfs.size or memory) / mmap.PAGESIZE)
                options = ",".join((*_TMPFS_OPTIONS, f"nr_blocks={pages}", *tmpfs.options))
                source = self._new(type="tmpfs", device="tmpfs", o=options)["Name"]
                # Podman drops the volume's own "noexec", and Docker takes none here.
                again = ",noexec" if "exec" not in tmpfs.options and self._is_podman else ""
                access += f",nocopy{again}"
            elif volume.is_named:
                source = self._named[volume.source]
            else:
                source = f"{self._copies['Mountpoint']}/{self._places[self.paths[volume.source]]}"
            yield f"{source}:{volume.target}:{access}"

    @cached_property
    def _is_podman(self) -> bool:
        return "Libpod-Api-Version" in self._api.get(f"{self._api.base_url}/_ping").headers

    def _new(self, **options: str) -> dict[str, Any]:
        name = f"fullpass-{uuid.uuid4().hex}"
        made = self._api.create_volume(name, driver_opts=options, labels=dict(self._labels))
        self._stack.callback(self._remove, name)
        return dict(made)

    def _remove(self, name: str) -> None:
        with suppress(*ENGINE_ERRORS):
            self._api.remove_volume(name)


def _above(path: str) -> Iterator[str]:
    return map(str, PurePosixPath(path).parents)


def copy_in(container: Container, source: Path, target: str) -> None:
    """Compose mounts an empty folder for a path that is absent, as git leaves an empty one."""
    if source.is_file() or any(source.glob("*")):
        container.put_all(source, target)
    else:
        with container.putting() as archive:
            archive.addfile(folder_entry(target, 0o755))
