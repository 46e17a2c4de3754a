"""A SOCKS proxy for one visit. It leads to that visit's app, and nowhere else.

A proxy lets each visit reach its own copy of an app at one address, and it carries any HTTP
request or WebSocket unread.
"""

import os
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from grading.sandbox.network import Network
from grading.sandbox.proxy import Address

# Not 127.0.0.1, where the browser's own connections use up ports.
HOST = "127.0.0.2"
Serve = Callable[[socket.socket], None]

_MAX_CONNECTIONS = 512
_NO_AUTHENTICATION = b"\x05\x00"
_CONNECT, _IPV4, _NAME = 1, 1, 3
_GRANTED, _NOT_ALLOWED = (b"\x05%c\x00\x01" % code + bytes(6) for code in (0, 2))


class SocksProxy:
    """Listens in the browser's network, and at the same port wherever `page.request` runs."""

    def __init__(self, routes: Mapping[Address, Serve], browser_network: Network | None) -> None:
        self._routes = routes
        self._lock = threading.Lock()
        self._closed = False
        self._sockets: set[socket.socket] = set()
        ours = socket.create_server((HOST, 0), backlog=128)
        self._port = ours.getsockname()[1]
        self.url = f"socks5://{HOST}:{self._port}"
        self._in_thread(ours, lambda: self._accept(ours, self._serve_this_user))
        try:
            if browser_network:
                self.listen_in(browser_network)
        except BaseException:
            self.close()
            raise

    def listen_in(self, network: Network) -> None:
        self.forward(network, (HOST, self._port), self._serve)

    def forward(self, network: Network, address: Address, serve: Serve) -> None:
        """Give `serve` each connection to `address` in a sandbox, until the proxy closes."""
        with ExitStack() as on_error:
            listener = on_error.enter_context(network.socket())
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(128)
            on_error.pop_all()
        self._in_thread(listener, lambda: self._accept(listener, serve))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for open_socket in self._sockets:
                # This wakes the socket's thread, which then closes it.
                with suppress(OSError):
                    open_socket.shutdown(socket.SHUT_RDWR)

    def _in_thread(self, owned: socket.socket, work: Callable[[], None]) -> None:
        def run() -> None:
            # Either end may hang up at any time, and the browser reports that itself.
            with owned:
                with suppress(OSError, ValueError):
                    work()
                with self._lock:
                    self._sockets.discard(owned)

        with self._lock:
            if self._closed or len(self._sockets) >= _MAX_CONNECTIONS:
                owned.close()
                return
            self._sockets.add(owned)
        threading.Thread(target=run, daemon=True).start()

    def _accept(self, listener: socket.socket, serve: Serve) -> None:
        while True:
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._in_thread(connection, partial(serve, connection))

    def _serve(self, connection: socket.socket) -> None:
        serve = self._routes.get(_destination(connection))
        connection.sendall(_GRANTED if serve else _NOT_ALLOWED)
        if serve:
            serve(connection)

    def _serve_this_user(self, connection: socket.socket) -> None:
        if _is_this_users(connection):
            self._serve(connection)


def _destination(connection: socket.socket) -> Address:
    """Take a client through the greeting of RFC 1928. Raises ValueError at anything unexpected."""

    def read(count: int) -> bytes:
        return connection.recv(count, socket.MSG_WAITALL)

    _, methods = read(2)
    read(methods)
    connection.sendall(_NO_AUTHENTICATION)
    _, command, _, kind = read(4)
    if command != _CONNECT or kind not in (_IPV4, _NAME):
        raise ValueError("not a request for a TCP connection to a name or an IPv4 address")
    if kind == _IPV4:
        host = socket.inet_ntoa(read(4))
    else:
        (length,) = read(1)
        host = read(length).decode()
    return host, int.from_bytes(read(2))


def _is_this_users(connection: socket.socket) -> bool:
    """Other users of this machine can reach its loopback too, and must not see the app."""
    ends = [f":{port:04X}" for _, port in (connection.getpeername(), connection.getsockname())]
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, local, remote, _, _, _, _, user, *_ = line.split()
        if [local[-5:], remote[-5:]] == ends:
            return int(user) == os.geteuid()
    return False
