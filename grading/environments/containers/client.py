"""Talk to the engine, and make containers that cannot outlive the process that made them."""

import io
import os
import socket
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.errors import DockerException
from docker.types import LogConfig, Ulimit
from docker.utils import kwargs_from_env

from grading.environments.engine import engine_variables
from grading.faults import EngineFailed, EngineUnavailable
from grading.sandbox.monitor import TASK

# Its value is the time after which any worker may remove the container or volume.
_EXPIRES = "fullpass.expires"
# What the Docker SDK raises. The errors of its HTTP library are OSErrors.
ENGINE_ERRORS = (DockerException, OSError)
# As root, Podman asks for more of these by default than a machine may allow.
_ULIMITS = {"nofile": 16_384, "nproc": 16_384, "core": 0}
_ANSWER_SECONDS = 900
_HOST_NAME = "task"


@contextmanager
def connected() -> Iterator[docker.APIClient]:
    """Any failure of the engine within the block is a fault of ours."""
    try:
        # The SDK's own way to learn the version has Podman search the package database.
        with _client(DEFAULT_DOCKER_API_VERSION) as probe:
            version = probe.get(f"{probe.base_url}/_ping", timeout=60).headers.get("Api-Version")
        api = _client(version)
    except ENGINE_ERRORS as error:
        raise EngineUnavailable("The container engine does not answer.", str(error)) from error
    try:
        with api:
            yield api
    except ENGINE_ERRORS as error:
        raise EngineFailed("The container engine failed.", str(error)) from error


def _client(version: str | None) -> docker.APIClient:
    settings = kwargs_from_env(environment=engine_variables())
    api = docker.APIClient(**settings, version=version, timeout=_ANSWER_SECONDS)
    # Otherwise REQUESTS_CA_BUNDLE would be trusted in place of the engine's own authority.
    api.trust_env = False
    return api


class Stream(io.RawIOBase):
    """The standard input and output of a process in a container."""

    def __init__(self, attached: Any) -> None:
        # The SDK gives a socket under TLS, and otherwise a file that cannot be written to.
        is_socket = isinstance(attached, socket.socket)
        self._attached = attached
        self._socket = attached if is_socket else socket.socket(fileno=os.dup(attached.fileno()))
        self._socket.settimeout(None)
        self._frames, self._left = self._socket.makefile("rb"), 0
        # Whether the last read came from standard error.
        self.is_error = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._left:
            if len(header := self._frames.read(8)) < 8:
                return 0
            descriptor, self._left = struct.unpack(">B3xL", header)
            self.is_error = descriptor == 2
        count = self._frames.readinto1(memoryview(buffer)[: self._left])
        self._left -= count
        return count

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def hang_up(self) -> None:
        """This also wakes a thread that is reading."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        for each in (self._frames, self._socket, self._attached):
            each.close()
        super().close()


def expiring(seconds: float) -> dict[str, str]:
    return {_EXPIRES: str(round(time.time() + seconds))}


def create_container(
    api: docker.APIClient,
    stack: ExitStack,
    image: str,
    command: Sequence[str] | None,
    labels: Mapping[str, str],
    host: Mapping[str, Any],
    **settings: Any,
) -> str:
    """A container that is yet to be started, and that is removed when `stack` closes."""
    if host["network_mode"] == "none":
        # Docker would leave the container's own name out of its hosts file.
        host, settings["hostname"] = {**host, "extra_hosts": {_HOST_NAME: "127.0.0.1"}}, _HOST_NAME
    confinement = api.create_host_config(
        auto_remove=True,
        cap_drop=["NET_RAW", "MKNOD"],
        log_config=LogConfig(type="none"),
        ulimits=[Ulimit(name=name, soft=most, hard=most) for name, most in _ULIMITS.items()],
        **host,
    )
    name: str = api.create_container(
        image,
        list(command) if command else None,
        stdin_open=True,
        labels=dict(labels),
        host_config=confinement,
        use_config_proxy=False,
        **settings,
    )["Id"]
    TASK.include_container(name)
    stack.callback(_remove, api, name)
    return name


def start_container(api: docker.APIClient, stack: ExitStack, name: str) -> Stream:
    """Its command must print nothing until it has read a line, or that output may be lost.

    Its standard input closes when this process ends, however it ends. A command that ends at that
    takes the container with it.
    """
    # Podman answers an attach before making it, and may then drop it if a start is under way.
    api.start(name)
    streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
    console = stack.enter_context(Stream(api.attach_socket(name, streams)))
    # Left to end by itself, it would still be there when the relay that it joined is removed.
    stack.callback(_remove, api, name)
    # Podman polls slowly for the end of a container that it has to kill.
    stack.callback(console.hang_up)
    return console


def start_process(
    api: docker.APIClient, container: str, command: Sequence[str], **settings: Any
) -> tuple[str, Stream]:
    """Its id and its streams, in a container that is running."""
    made = api.exec_create(container, list(command), stdin=True, **settings)["Id"]
    return made, Stream(api.exec_start(made, socket=True))


def _remove(api: docker.APIClient, name: str) -> None:
    # It may have removed itself. If the engine is down, `sweep` removes it later.
    with suppress(*ENGINE_ERRORS):
        api.remove_container(name, force=True, v=True)


def sweep(api: docker.APIClient) -> None:
    """Remove what killed workers left: containers that have ended, or that are past their time."""
    # Podman's listing fails while a container is half removed, and that must stop no grading.
    with suppress(*ENGINE_ERRORS):
        _sweep(api, {"label": _EXPIRES})


def _sweep(api: docker.APIClient, ours: dict[str, Any]) -> None:
    for container in api.containers(all=True, filters=ours):
        state, age = container["State"], time.time() - container["Created"]
        has_ended = state in ("exited", "stopped") or (state == "created" and age > _ANSWER_SECONDS)
        if has_ended or int(container["Labels"][_EXPIRES]) < time.time():
            _remove(api, container["Id"])
    for volume in api.volumes(filters=ours)["Volumes"] or ():
        if int(volume["Labels"][_EXPIRES]) < time.time():
            with suppress(*ENGINE_ERRORS):
                api.remove_volume(volume["Name"])
