"""Images: built or pulled once, known by digest, and evicted within a bound."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, ImageNotFound, NotFound
from filelock import FileLock

from fullpass_formats.files.trees import digests_of, read_exact
from fullpass_formats.limits import MIB
from grading.cache import key_of
from grading.environments.containers.client import expiring
from grading.faults import EnvironmentFailed
from grading.settings.containers import ContainerOptions

_REPOSITORY = "localhost/fullpass"
_KEPT_LINES = 60
_STEP = re.compile(r"(?i)(?:\[\d+/\d+\] )?step [\d/ ]+: ")
_BASE = re.compile(rf"{_STEP.pattern}FROM (?:--\S+ )*(\w[\w./:@-]*)(?:\s|$)")
# Podman fails a build in whose course another removes a layer (containers/buildah#5674).
_RACE, _BUILD_TRIES = re.compile(r"(layer|image) not known\s*$"), 4


@dataclass(frozen=True)
class ImageSource:
    """A name in a registry, or else a folder to build."""

    name: str = ""
    context: Path = Path()
    dockerfile: str = "Dockerfile"
    arguments: Mapping[str, str] = field(default_factory=dict)
    target: str = ""
    # Where it is given, it stands for all of the above, and the folder is not read to find it.
    identity: str = ""


def described(api: docker.APIClient, image: str) -> dict[str, Any]:
    return dict(api.inspect_image(image))  # type: ignore[no-untyped-call]


class Images:
    """An image that is built is tagged by what it was built from, so every worker can find it."""

    def __init__(
        self,
        api: docker.APIClient,
        options: ContainerOptions,
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._api, self._options, self._say = api, options, say
        self._records = Path(options.records)
        self._in_use: set[Path] = set()
        self.has_shell = cache(self._has_shell)

    def find(self, source: ImageSource) -> str:
        """The image's digest, or nothing if it has yet to be pulled or built."""
        return self._current(self._name_of(source))

    def get(self, source: ImageSource) -> str:
        """The image's digest, once it has been pulled or built."""
        if source.name:
            return self._obtain(source.name, self._pull)
        return self._obtain(self._name_of(source), lambda name: self._build(source, name))

    def imported(self, identity: object, files: Callable[[], bytes]) -> str:
        """An image of the files in a tar archive."""

        def make(name: str) -> None:
            self._api.import_image_from_data(files(), name)

        return self._obtain(f"{_REPOSITORY}:{key_of(identity)}", make)

    def _has_shell(self, image: str) -> bool:
        container = self._api.create_container(image, "sh", labels=expiring(600))["Id"]
        try:
            return bool(b"".join(self._api.get_archive(container, "/bin/sh")[0]))
        except NotFound:
            return False
        finally:
            self._api.remove_container(container, force=True, v=True)

    def _name_of(self, source: ImageSource) -> str:
        if source.name:
            return source.name
        recipe = [source.dockerfile, sorted(source.arguments.items()), source.target]
        repository = self._options.image_repository or _REPOSITORY
        key = source.identity or key_of(digests_of(read_exact(source.context)), recipe)
        return f"{repository}:{key}"

    def _digest(self, name: str) -> str:
        try:
            return str(described(self._api, name)["Id"])
        except NotFound:
            return ""

    def _record_of(self, name: str) -> Path:
        return self._records / f"{key_of(name)}.json"

    def _current(self, name: str) -> str:
        """Its digest, unless the engine now has another image under the name of a base of it."""
        bases: dict[str, str] = {}
        with suppress(OSError, ValueError):
            bases = json.loads(self._record_of(name).read_bytes()).get("bases", {})
        has_moved = any(self._digest(base) not in ("", was) for base, was in bases.items())
        return "" if has_moved else self._digest(name)

    def _obtain(self, name: str, make: Callable[[str], Iterable[str] | None]) -> str:
        """`make` returns the names of the images that it built on."""
        self._in_use.add(record := self._record_of(name))
        if digest := self._current(name):
            # An image that somebody else put there has no record, and is never evicted.
            with suppress(OSError):
                os.utime(record)
            return digest
        self._records.mkdir(parents=True, exist_ok=True)
        with FileLock(self._records / f"{record.name[:2]}.lock"):
            if not self._current(name):
                # An outdated image would lose its name, and so could never be evicted.
                with suppress(APIError):
                    self._api.remove_image(name)
                bases = {base: was for base in make(name) or () if (was := self._digest(base))}
                noted = {"name": name, "layers": self._layers(name), "bases": bases}
                record.write_text(json.dumps(noted))
        self._evict()
        return str(described(self._api, name)["Id"])

    def _pull(self, name: str) -> None:
        self._say(f"Pulling {name}")
        self._follow(lambda: self._api.pull(name, stream=True, decode=True), "pulled")

    def _build(self, source: ImageSource, name: str) -> list[str]:
        """A shared image stays as it is, whichever bases each worker has."""
        if not self._options.image_repository:
            return self._build_here(source, name)
        # No worker may have built it yet.
        with suppress(EnvironmentFailed):
            self._pull(name)
            return []
        self._build_here(source, name)
        try:
            self._follow(lambda: self._api.push(name, stream=True, decode=True), "pushed")
        except EnvironmentFailed as fault:
            self._say(f"{fault} Other workers will build their own. {fault.detail[-200:]}")
        return []

    def _build_here(self, source: ImageSource, name: str, tries: int = _BUILD_TRIES) -> list[str]:
        try:
            steps = self._follow(
                lambda: self._api.build(
                    str(source.context),
                    tag=name,
                    dockerfile=source.dockerfile,
                    buildargs=dict(source.arguments),
                    target=source.target or None,
                    rm=True,
                    forcerm=True,
                    decode=True,
                ),
                "built",
            )
        except EnvironmentFailed as fault:
            if tries > 1 and _RACE.search(fault.detail):
                return self._build_here(source, name, tries - 1)
            raise
        return [found[1] for found in map(_BASE.match, steps) if found]

    def _follow(self, start: Callable[[], Iterable[Mapping[str, Any]]], done: str) -> list[str]:
        """Returns the line that announced each step of a build."""
        lines, steps = list[str](), list[str]()
        try:
            for event in start():
                new = str(event.get("stream", "")).splitlines()
                lines = [*lines, *new][-_KEPT_LINES:]
                if "error" in event:
                    raise APIError(event["error"])
                for step in filter(_STEP.match, new):
                    steps.append(step)
                    self._say(f"Building, {step}")
        except APIError as error:
            detail = "\n".join([*lines, str(error.explanation or error.args[0])])
            raise EnvironmentFailed(f"The task's image could not be {done}.", detail) from None
        return steps

    def _layers(self, name: str) -> dict[str, int]:
        """Images share layers, and each is counted once."""
        history = self._api.history(name)  # type: ignore[no-untyped-call]
        return {key_of(each["Created"], each["CreatedBy"]): each["Size"] for each in history}

    def _evict(self) -> None:
        """The least recently used go first. The engine refuses to remove one that is running."""
        records = []
        for file in self._records.glob("*.json"):
            with suppress(OSError, ValueError):
                records.append((file.stat().st_mtime_ns, file, json.loads(file.read_bytes())))
        layers: dict[str, int] = {}
        for _, file, record in sorted(records, key=lambda each: each[0], reverse=True):
            layers |= record["layers"]
            is_over = sum(layers.values()) > self._options.image_cache_mib * MIB
            if is_over and file not in self._in_use:
                with suppress(APIError):
                    with suppress(ImageNotFound):
                        self._api.remove_image(record["name"])
                    file.unlink(missing_ok=True)
