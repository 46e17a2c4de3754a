"""Carry many connections over one stream. This is also the program of the relay container.

It runs there on a copy of the worker's Python that has only the modules imported below.
"""

import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

PORT = 31_280
# A container whose worker died before attaching to it waits this long, and ends.
ATTACH_SECONDS = 120
_HEADER = struct.Struct(">LL")
_MOST_OPEN = 256
_STALLED_SECONDS = 60


class Tunnel:
    """One end. Each piece of data goes with its connection's number, and an empty one closes it."""

    def __init__(self, read: Callable[[int], bytes], send: Callable[[bytes], object]) -> None:
        self._read, self._send = read, send
        self._open: dict[int, socket.socket] = {}
        self._sending = threading.Lock()

    def carry(self, number: int, connection: socket.socket) -> None:
        connection.settimeout(_STALLED_SECONDS)
        self._open[number] = connection
        threading.Thread(target=self._forward, args=(number, connection), daemon=True).start()

    def accept(self, listener: socket.socket) -> None:
        for number in range(2**32):
            connection = listener.accept()[0]
            if len(self._open) < _MOST_OPEN:
                self.carry(number, connection)
            else:
                connection.close()

    def deliver(self, connect: Callable[[], socket.socket] | None = None) -> None:
        """Until the stream ends. With `connect`, data with a new number opens a connection."""
        seen = set()
        while len(header := self._read(_HEADER.size)) == _HEADER.size:
            number, size = _HEADER.unpack(header)
            data = self._read(size)
            if connect and data and number not in seen:
                seen.add(number)
                self.carry(number, connect())
            if connection := self._open.get(number):
                _pass_on(data, connection)
        for connection in list(self._open.values()):
            _pass_on(b"", connection)

    def _forward(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError):
            data = b"."
            while data:
                data = _receive(connection)
                with self._sending:
                    self._send(_HEADER.pack(number, len(data)) + data)
        del self._open[number]


def _receive(connection: socket.socket) -> bytes:
    while True:
        try:
            return connection.recv(2**16)
        except TimeoutError:
            continue
        except OSError:
            return b""


def _pass_on(data: bytes, connection: socket.socket) -> None:
    """A connection that takes no data is closed, since it would hold up the others."""
    with suppress(OSError):
        if data:
            return connection.sendall(data)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    return None


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def _relay(names: list[str]) -> None:
    """The task's containers share this one's network, so each service is at a loopback address."""
    if not (select.select([0], [], [], ATTACH_SECONDS)[0] and sys.stdin.buffer.readline()):
        return
    with open("/etc/hosts", "ab") as hosts:  # noqa: PTH123
        hosts.write("".join(f"127.0.0.1 {name}\n" for name in names).encode())
    listener = socket.create_server((b"127.0.0.1", PORT), backlog=_MOST_OPEN)
    # From here on the worker takes all output for the tunnel's, so no error may be printed.
    threading.excepthook = lambda error: None
    tunnel = Tunnel(sys.stdin.buffer.read, _write)
    threading.Thread(target=tunnel.accept, args=(listener,), daemon=True).start()
    _write(b".")
    tunnel.deliver()
    os._exit(0)


if __name__ == "__main__":
    _relay(sys.argv[1:])
