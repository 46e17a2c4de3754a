"""Listen or connect inside a running sandbox's network, which has nothing but its own loopback."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from grading.sandbox.processes import descendants
from grading.sandbox.scratch import NOBODY, drops_root

_MAKER = Path(__file__).with_name("socket_maker.py")


class NetworkGone(OSError):
    """The sandbox or our way into it has ended."""


class Network:
    """This machine's own network, which programs share when the sandbox is off."""

    def socket(self) -> socket.socket:
        return socket.socket()

    def close(self) -> None:
        pass


class SandboxNetwork(Network):
    """A socket stays in the network where it was made, so no relay has to run in the sandbox."""

    def __init__(self, member: int) -> None:
        user = NOBODY if drops_root() else os.geteuid()
        self._lock = threading.Lock()
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._maker = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_MAKER), str(member), str(user)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=theirs.fileno(),
            )

    def socket(self) -> socket.socket:
        with self._lock:
            with suppress(OSError):
                self._requests.sendall(b".")
            try:
                complaint, descriptors, _, _ = socket.recv_fds(self._requests, 4096, 1)
            except OSError as error:
                raise NetworkGone(str(error)) from error
        if not descriptors:
            raise NetworkGone(complaint.decode(errors="replace"))
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        self._maker.kill()
        self._maker.wait()
        self._requests.close()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def join_network(started: int, *, sandboxed: bool) -> Network | None:
    """The network of the command with this process id. None while its sandbox is being made."""
    if not sandboxed:
        return Network()
    # The first is bubblewrap's init. It starts the second once the sandbox is complete.
    inside = descendants(started)
    return SandboxNetwork(inside[0]) if len(inside) > 1 else None
