"""Images: built or pulled once, known by digest, and evicted within a bound."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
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

    def find(self, source: ImageSource) -> str:
        """The image's digest, or nothing if the engine does not have it yet."""
        return self._digest(self._name_of(source))

    def get(self, source: ImageSource) -> str:
        """The image's digest, once it has been pulled or built."""
        if source.name:
            return self._obtain(source.name, self._pull)
        return self._obtain(self._name_of(source), lambda name: self._build(source, name))

    def imported(self, identity: object, files: Callable[[], bytes]) -> str:
        """An image of the files in a tar archive."""
        return self._obtain(
            f"{_REPOSITORY}:{key_of(identity)}",
            lambda name: self._api.import_image_from_data(files(), name),
        )

    def has_shell(self, image: str) -> bool:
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

    def _obtain(self, name: str, make: Callable[[str], object]) -> str:
        record = self._records / f"{key_of(name)}.json"
        self._in_use.add(record)
        if digest := self._digest(name):
            # An image that somebody else put there has no record, and is never evicted.
            with suppress(OSError):
                os.utime(record)
            return digest
        self._records.mkdir(parents=True, exist_ok=True)
        with FileLock(self._records / f"{record.name[:2]}.lock"):
            if not self._digest(name):
                make(name)
                record.write_text(json.dumps({"name": name, "layers": self._layers(name)}))
        self._evict()
        return str(described(self._api, name)["Id"])

    def _pull(self, name: str) -> None:
        self._say(f"Pulling {name}")
        self._follow(lambda: self._api.pull(name, stream=True, decode=True), "pulled")

    def _build(self, source: ImageSource, name: str) -> None:
        if is_shared := bool(self._options.image_repository):
            # No worker may have built it yet.
            with suppress(EnvironmentFailed):
                return self._pull(name)
        self._follow(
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
        if is_shared:
            try:
                self._follow(lambda: self._api.push(name, stream=True, decode=True), "pushed")
            except EnvironmentFailed as fault:
                self._say(f"{fault} Other workers will build their own. {fault.detail[-200:]}")
        return None

    def _follow(self, start: Callable[[], Iterable[Mapping[str, Any]]], done: str) -> None:
        lines: list[str] = []
        try:
            for event in start():
                lines = [*lines, *str(event.get("stream", "")).splitlines()][-_KEPT_LINES:]
                if "error" in event:
                    raise APIError(event["error"])
                if str(event.get("stream", "")).lower().startswith("step "):
                    self._say(f"Building, {lines[-1]}")
        except APIError as error:
            detail = "\n".join([*lines, str(error.explanation or error.args[0])])
            raise EnvironmentFailed(f"The task's image could not be {done}.", detail) from None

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
