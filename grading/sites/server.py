"""An app's own server, started in the sandbox on a fresh copy of its files."""

import math
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from grading.faults import AppTimeout, SandboxUnavailable
from grading.sandbox import execution
from grading.sandbox.bridge import relay
from grading.sandbox.bubblewrap import Command, Mount, Sandbox
from grading.sandbox.copies import copy_folder, has_overlays, overlay
from grading.sandbox.execution import Completed, Exceeded, ResourceSampler, Tail
from grading.sandbox.network import Network, NetworkGone, free_port, join_network
from grading.sandbox.processes import kill_group
from grading.sandbox.scratch import remove_tree
from grading.sandbox.soundness import spoil_attempt
from grading.sites.site import ORIGIN

# Each server has a network of its own, so all can have the same port.
PORT = 3000
_KEPT_LOG_BYTES = 100_000
_POLL_SECONDS = 0.02
_CONNECT_SECONDS = _DYING_SECONDS = 2


class ServerDidNotListen(AppTimeout):
    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log


class ServerSite:
    """`command.folder` holds the built app. No server ever writes to it.

    `rule_out_our_fault` is given the output of a server that did not start, and may raise.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        command: Command,
        entry: str,
        seconds: float,
        rule_out_our_fault: Callable[[str], None],
    ) -> None:
        self._sandbox, self._command, self._seconds = sandbox, command, seconds
        self._rule_out_our_fault = rule_out_our_fault
        self.entry = f"/{entry}"

    def start(self) -> "RunningServer":
        server = RunningServer(self._sandbox, self._on_fresh_copy())
        try:
            server.wait_until_listening(self._seconds)
        finally:
            if not server.is_listening:
                server.stop()
        if server.is_listening:
            return server
        execution.note_ending(self._sandbox, server.ending.status)
        if isinstance(server.network_error, NetworkGone) and server.ending.exceeded == "time":
            message = "The grader cannot connect to a server in its sandbox."
            raise SandboxUnavailable(message, str(server.network_error))
        self._rule_out_our_fault(server.log())
        raise ServerDidNotListen(self._explain(server.ending), server.log())

    def _on_fresh_copy(self) -> Command:
        sandbox, built = self._sandbox, self._command.folder
        # It shows at the path where it was built, since builds write that path into their output.
        if self._has_overlays:
            mount = overlay(sandbox, built, built)
        else:
            mount = Mount(sandbox.new_folder(), built)
            copy_folder(built, mount.source)
        return replace(self._command, folder=mount.source, mounts=[mount] * sandbox.enabled)

    @cached_property
    def _has_overlays(self) -> bool:
        return has_overlays(self._sandbox)

    def _explain(self, ending: Completed) -> str:
        limits = self._sandbox.limits
        reason = {
            "time": f"did not listen on $PORT at 127.0.0.1 within {self._seconds:g} seconds",
            "memory": f"used more than {limits.memory_bytes // 2**20} MiB of memory",
            "disk": f"wrote more than {limits.disk_bytes // 2**20} MiB",
            None: f"ended with status {ending.status} before it listened on $PORT",
        }[ending.exceeded]
        return f"The server {reason}. Its output is in the build log."


class RunningServer:
    def __init__(self, sandbox: Sandbox, command: Command) -> None:
        self._sandbox, self._command = sandbox, command
        self._port = PORT if sandbox.enabled else free_port()
        # Next.js and others redirect to this address whatever the browser asked for, and cookies
        # would not follow from another host.
        self.origin = f"http://localhost:{self._port}"
        self.origins: tuple[str, ...] = (self.origin, f"http://127.0.0.1:{self._port}", ORIGIN)
        self.is_listening = False
        self.network_error: OSError | None = None
        self._network: Network | None = None
        self._output = Tail(_KEPT_LOG_BYTES)
        self._exceeded: Exceeded | None = None
        self._ended_by_itself = False
        variables = {**command.environment, "PORT": str(self._port)}
        self._process = execution.start(sandbox, replace(command, environment=variables))
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def wait_until_listening(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._watcher.is_alive():
            if time.monotonic() > deadline:
                self._exceeded = "time"
                return
            pid, sandboxed = self._process.pid, self._sandbox.enabled
            self._network = self._network or join_network(pid, sandboxed=sandboxed)
            if self._network and self._accepts():
                self.is_listening = True
                return
            if isinstance(self.network_error, NetworkGone) and self._network:
                self._network.close()
                self._network = None
            time.sleep(_POLL_SECONDS)

    def serve(self, connection: socket.socket) -> None:
        with self._connect() as server:
            relay(connection, server)

    @property
    def ending(self) -> Completed:
        status = self._process.returncode if self._ended_by_itself else 0
        return Completed(status, self.log(), self._exceeded)

    def has_ended(self) -> bool:
        if self._watcher.is_alive() and self._accepts():
            return False
        # The server's exit status and last output come a moment later.
        self._watcher.join(_DYING_SECONDS)
        execution.note_ending(self._sandbox, self.ending.status)
        if isinstance(self.network_error, NetworkGone) and self._watcher.is_alive():
            spoil_attempt()
        return True

    def log(self) -> str:
        passed = self.is_listening and self._exceeded
        notice = f"\n[The server was ended, as it used too much {passed}.]" if passed else ""
        return self._output.text() + notice

    def stop(self) -> None:
        self._stopping.set()
        kill_group(self._process.pid)
        self._watcher.join()
        if self._network:
            self._network.close()
        remove_tree(self._command.folder)

    def _accepts(self) -> bool:
        try:
            self._connect(_CONNECT_SECONDS).close()
        except TimeoutError:
            # The server is listening, but its queue of connections is full.
            return True
        except OSError:
            return False
        return True

    def _connect(self, seconds: float | None = None) -> socket.socket:
        assert self._network is not None
        try:
            connection = self._network.socket()
        except NetworkGone as error:
            self.network_error = error
            raise
        self.network_error = None
        try:
            connection.settimeout(seconds)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect(("127.0.0.1", self._port))
        except OSError:
            connection.close()
            raise
        return connection

    def _watch(self) -> None:
        """Read its output, and hold it to the sandbox's limits."""
        with self._process as process:
            assert process.stdout is not None
            pipe = process.stdout.fileno()
            meter = ResourceSampler(self._sandbox, self._command, process.pid, math.inf)
            try:
                while process.poll() is None and not self._stopping.is_set():
                    if exceeded := meter.exceeded():
                        self._exceeded = exceeded
                        break
                    if not self._output.read(pipe, wait=0.1):
                        time.sleep(0.005)
            finally:
                # If the watching itself failed, the server shows as killed from outside.
                self._ended_by_itself = not (self._stopping.is_set() or self._exceeded)
                kill_group(process.pid)
            self._output.drain(pipe)
