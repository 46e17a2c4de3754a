"""A network with only loopback, and one way out: a proxy in the worker, for listed hosts.

A relay container holds the network, and passes connections to the worker over its standard input
and output. So it needs no privilege, and works alike with an engine on another machine.
"""

import io
import re
import socket
import subprocess
import sys
import tarfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import docker

from fullpass_formats.files.trees import sha256_of
from fullpass_formats.limits import MIB
from grading.environments.containers import tunnel
from grading.environments.containers.client import Stream, create_container, start_container
from grading.environments.containers.images import Images
from grading.faults import EngineUnavailable
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.proxy import Address, Proxy, allow_only

_URL = f"http://127.0.0.1:{tunnel.PORT}"
_FOR_JAVA = " ".join(
    f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={tunnel.PORT}"
    for scheme in ("http", "https")
)
_PROXY_VARIABLES = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), _URL)
_JAVA_OPTIONS = {
    "GRADLE_OPTS": _FOR_JAVA,
    "MAVEN_OPTS": f"{_FOR_JAVA} -Daether.connector.http.useSystemProperties=true",
}
_PYTHON = Path(sys.executable).resolve()
RELAYS_PYTHON = (str(_PYTHON), "-I", "-S")
_LIST_MODULES = """
import sys
exec(open(sys.argv[1], "rb").read(), {"__name__": "tunnel"})
for module in sys.modules.values():
    print(getattr(module, "__file__", ""), getattr(module, "__cached__", ""), sep="\\n")
"""


@dataclass
class _Allowlist:
    """An address is in it if each of the lists has a pattern for it."""

    lists: Sequence[Sequence[str]] = ((),)
    asked: set[Address] = field(default_factory=set)

    def __contains__(self, address: object) -> bool:
        assert isinstance(address, tuple)
        self.asked.add(address)
        host, port = address
        names = [f"{host}:{port}", *([host] if port in (80, 443) else [])]
        return all(
            any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
            for patterns in self.lists
        )


@dataclass(frozen=True)
class Traffic:
    """The hosts that containers asked the proxy for."""

    asked: frozenset[str] = frozenset()
    refused: frozenset[str] = frozenset()
    # These are allowed, and did not answer.
    failed: frozenset[str] = frozenset()

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(
            self.asked | other.asked, self.refused | other.refused, self.failed | other.failed
        )


class Network:
    """It reaches nothing until `allow` is called."""

    def __init__(
        self, relay: str, proxy: Proxy, allowlist: _Allowlist, names: Sequence[str]
    ) -> None:
        self.relay, self.mode, self.names = relay, f"container:{relay}", names
        self._proxy, self._allowlist = proxy, allowlist

    def with_proxy(self, of_task: dict[str, str], of_image: Iterable[str]) -> dict[str, str]:
        """A container's variables. Java keeps the options that the task or its image gives it."""
        local = ",".join(["localhost", "127.0.0.1", *self.names])
        given = dict(each.partition("=")[::2] for each in of_image) | of_task
        java = {name: f"{ours} {given.get(name, '')}" for name, ours in _JAVA_OPTIONS.items()}
        return _PROXY_VARIABLES | {"no_proxy": local, "NO_PROXY": local} | of_task | java

    def allow(self, *lists: Sequence[str]) -> None:
        """From now on, only hosts that are in all of the lists can be reached."""
        self._allowlist.lists = lists
        for seen in self._seen():
            seen.clear()

    def traffic(self) -> Traffic:
        """Since `allow` was last called."""
        return Traffic(*(frozenset(host for host, _ in list(seen)) for seen in self._seen()))

    def _seen(self) -> Iterable[set[Address]]:
        return self._allowlist.asked, self._proxy.refused, self._proxy.failed


@contextmanager
def network(
    api: docker.APIClient,
    images: Images,
    sandbox: Sandbox,
    names: Sequence[str],
    labels: Mapping[str, str],
) -> Iterator[Network]:
    """Each of the `names` leads to loopback."""
    with ExitStack() as stack:
        proxy = stack.enter_context(allow_only(sandbox, allowlist := _Allowlist()))
        identity = [sha256_of(Path(tunnel.__file__)), _LIST_MODULES, sys.version, str(_PYTHON)]
        image = images.imported(identity, _relay_files)
        command = [*RELAYS_PYTHON, "/tunnel.py", *names]
        host = {"network_mode": "none", "mem_limit": 256 * MIB, "pids_limit": 512}
        relay = create_container(
            api, stack, image, command, labels, host, environment={"LD_LIBRARY_PATH": "/libraries"}
        )
        stream = start_container(api, stack, relay)
        _await_relay(stream)

        def connect() -> socket.socket:
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(proxy.socket_path))
            return connection

        def deliver() -> None:
            with suppress(OSError, ValueError):
                tunnel.Tunnel(io.BufferedReader(stream).read, stream.send).deliver(connect)

        threading.Thread(target=deliver, daemon=True).start()
        yield Network(relay, proxy, allowlist, names)


def _await_relay(stream: Stream) -> None:
    """It answers a line with one byte. Python may first have printed warnings."""
    stream.send(b"\n")
    errors = b""
    while byte := stream.read(1):
        if not stream.is_error:
            return
        errors += byte
    detail = "It is the worker's own Python, and needs a like processor."
    raise EngineUnavailable(
        "The relay container did not start.", f"{detail}\n{errors.decode(errors='replace')}"
    )


def _relay_files() -> bytes:
    """An image made of the worker's own files needs no registry."""

    def output(*command: object) -> str:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout

    listed = output(*RELAYS_PYTHON, "-c", _LIST_MODULES, tunnel.__file__).splitlines()
    modules = [name for name in listed if Path(name).is_file()]
    files = {name: name for name in (str(_PYTHON), *modules)} | {"/tunnel.py": tunnel.__file__}
    linked = output("ldd", _PYTHON, *(name for name in modules if name.endswith(".so")))
    for name, path in re.findall(r"^\s+(?:(\S+) => )?(/\S+) \(", linked, re.MULTILINE):
        is_by_name = name and not name.startswith("/")
        files[f"/libraries/{name}" if is_by_name else name or path] = path
    with io.BytesIO() as content:
        with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
            for name, source in files.items():
                archive.add(source, name)
        return content.getvalue()
