"""An HTTP proxy on a Unix socket: a sandbox's only way out, and only to listed hosts."""

import socket
import socketserver
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from grading.sandbox import bridge
from grading.sandbox.bridge import IDLE_SECONDS, relay
from grading.sandbox.bubblewrap import Command, Sandbox, python_command

Address = tuple[str, int]

# A container's name for this machine's loopback. Like any host, it must be listed to be reached.
THIS_MACHINE = "host.fullpass.internal"
_MAX_HEAD_BYTES = 65536
_CONNECT_SECONDS = 15


def address_of(url: str) -> Address:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


class Proxy(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, sandbox: Sandbox, folder: Path, allowed: Container[Address]) -> None:
        self.allowed = allowed
        self.refused: set[Address] = set()
        # Allowed, but they did not answer.
        self.failed: set[Address] = set()
        self.socket_path = folder / "proxy"
        self._sandbox = sandbox
        super().__init__(str(self.socket_path), _Connection)

    def connect(self, command: Command) -> Command:
        """The same command with HTTP_PROXY and HTTPS_PROXY leading here."""
        folder = self.socket_path.parent
        (program := folder / "bridge.py").write_bytes(Path(bridge.__file__).read_bytes())
        program.chmod(0o644)
        code = f"exec(open({str(program)!r}).read())"
        python = python_command(self._sandbox, code, str(self.socket_path), *command.arguments)
        readable = [*python.readable, *command.readable, folder]
        return replace(command, arguments=python.arguments, readable=list(dict.fromkeys(readable)))


@contextmanager
def allow_only(sandbox: Sandbox, allowed: Container[Address]) -> Iterator[Proxy]:
    folder = sandbox.new_folder()
    with Proxy(sandbox, folder, allowed) as proxy:
        sandbox.chown(folder)
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Connection(socketserver.BaseRequestHandler):
    server: Proxy
    request: socket.socket

    def handle(self) -> None:
        self.request.settimeout(IDLE_SECONDS)
        # Either end may hang up at any time, and the client reports that itself.
        with suppress(OSError):
            try:
                head, rest = self._read_head()
                address, forwarded = _parse(head)
            except ValueError:
                self._answer("400 Bad Request")
            else:
                self._forward(address, forwarded, rest)

    def _read_head(self) -> tuple[str, bytes]:
        received = b""
        while b"\r\n\r\n" not in received:
            chunk = self.request.recv(4096)
            if not chunk or len(received) > _MAX_HEAD_BYTES:
                raise ValueError("no complete request")
            received += chunk
        head, _, rest = received.partition(b"\r\n\r\n")
        return head.decode("latin-1"), rest

    def _forward(self, address: Address, head: bytes, rest: bytes) -> None:
        if address not in self.server.allowed:
            self.server.refused.add(address)
            self._answer("403 Forbidden")
            return
        host = "localhost" if address[0] == THIS_MACHINE else address[0]
        try:
            upstream = socket.create_connection((host, address[1]), _CONNECT_SECONDS)
        except OSError:
            self.server.failed.add(address)
            self._answer("502 Bad Gateway")
            return
        with upstream:
            upstream.settimeout(IDLE_SECONDS)
            if not head:
                self.request.sendall(b"HTTP/1.1 200 Connection Established\r\n\r\n")
            upstream.sendall(head + rest)
            relay(self.request, upstream)

    def _answer(self, status: str) -> None:
        reply = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        self.request.sendall(reply.encode())


def _parse(head: str) -> tuple[Address, bytes]:
    """Where a request is going, and the head to send there: none for a tunnel."""
    request_line, *headers = head.split("\r\n")
    method, target, version = request_line.split(" ")
    if method == "CONNECT":
        return address_of(f"https://{target}"), b""
    url = urlsplit(target)
    path = url._replace(scheme="", netloc="").geturl() or "/"
    kept = [line for line in headers if not line.lower().startswith(("connection:", "proxy-"))]
    # One request to a connection, since only the first is rewritten.
    lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
    return address_of(target), "\r\n".join(lines).encode("latin-1")
