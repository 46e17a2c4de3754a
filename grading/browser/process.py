"""Start Chromium in the sandbox, and end it when a page passes a limit or a part of it dies."""

import errno
import os
import platform
import re
import shlex
import signal
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from playwright.sync_api import Error, Playwright

from grading.browser import socks
from grading.faults import BrowserFailed
from grading.sandbox.bridge import relay
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.network import free_port, join_network
from grading.sandbox.processes import ProcessTree, held_bytes, kill_group, read_proc, stat_fields

_ARGUMENTS = [
    # Keeps the browser off the network even without the sandbox.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {socks.HOST}",
    # There is no GPU in the sandbox, and emulating one for every frame is slow.
    "--disable-gpu",
]
# Amends two of Playwright's flags. Its profile folder is not in the sandbox. And each new window
# would render the address bar's popups and start a spare renderer, which doubles a visit's cost.
# A tenth more goes on replacing the first, blank frame with a new one when the app loads.
_START = """
unused=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess
unused=$unused,RenderDocument,ProactivelySwapBrowsingInstance
for flag; do
    shift
    case $flag in
        --user-data-dir=*) flag=--user-data-dir=$HOME/profile ;;
        --disable-features=*) flag=$flag,$unused ;;
    esac
    set -- "$@" "$flag"
done
exec "$0" "$@" --remote-debugging-port="$DEVTOOLS_PORT"
"""
# Playwright passes descriptors 3 and 4 to the browser.
_FILTER_DESCRIPTOR = 9
_DEVTOOLS_PORT = 9222
# These live as long as the browser. It replaces a dead one silently, and pages break meanwhile.
_SERVICE = re.compile(rb"--type=gpu-process|--utility-sub-type=(network|storage)\.mojom")
# Every renderer is forked from this one. Without it, a new page fails or waits for ever.
_ZYGOTE = re.compile(rb"--type=zygote(?!.*--no-zygote-sandbox)", re.DOTALL)

TICK_SECONDS = 0.2
# How long Playwright is given to end its calls to a dead browser.
CALLS_END_SECONDS = 20

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
# From linux/filter.h and linux/seccomp.h.
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_NUMBER, _FIRST_ARGUMENT = 0, 16
_ALLOW, _FAIL_WITH = 0x7FFF_0000, 0x0005_0000


class BrowserProcess:
    """One start of Chromium. Raises BrowserFailed if it does not start."""

    def __init__(
        self, playwright: Playwright, program: Path, sandbox: Sandbox, downloads: Path
    ) -> None:
        self._sandbox = sandbox
        # The checks drive the browser through this port. No page can reach it, past its proxy.
        self.devtools = ("127.0.0.1", _DEVTOOLS_PORT if sandbox.enabled else free_port())
        launcher, pid_file = sandbox.scratch / "chromium", sandbox.scratch / "chromium.pid"
        (filter_file := sandbox.scratch / "chromium.bpf").write_bytes(_netlink_filter())
        command = Command(
            ["sh", "-c", _START, str(program)],
            downloads,
            readable=[program.parent],
            environment={"DEVTOOLS_PORT": str(self.devtools[1])},
            filter_descriptor=_FILTER_DESCRIPTOR,
        )
        launcher.write_text(
            f"#!/bin/sh\necho $$ $PPID > {shlex.quote(str(pid_file))}\n"
            f'exec {shlex.join(sandbox.command_line(command))} "$@" '
            f"{_FILTER_DESCRIPTOR}< {shlex.quote(str(filter_file))}\n"
        )
        launcher.chmod(0o700)
        # Some systems forbid a user namespace inside another, and then only our sandbox holds.
        # The first failure may be a kill, which must not cost the browser its own sandbox.
        for attempts_left in (2, 1, 0):
            try:
                self.browser = playwright.chromium.launch(
                    executable_path=launcher,
                    args=_ARGUMENTS,
                    chromium_sandbox=attempts_left > 0,
                    downloads_path=downloads,
                    timeout=60_000,
                )
                break
            except Error as error:
                if not attempts_left:
                    message = "The grader's browser did not start."
                    raise BrowserFailed(message, str(error)) from error
        self.pid, self.driver = map(int, pid_file.read_text().split())
        self.is_killed = False
        self._processes = ProcessTree(self.pid)
        self._services: set[int] = set()
        self._renderer_was_killed = False
        try:
            self._session = self.browser.new_browser_cdp_session()
            self._session.on("Target.targetCrashed", self._note_crash)
            self._session.send("Target.setDiscoverTargets", {"discover": True})
        except Error as error:
            kill_group(self.pid)
            raise BrowserFailed("The grader's browser did not start.", str(error)) from error
        # None if the browser shares our network.
        self.network = join_network(self.pid, sandboxed=True) if sandbox.enabled else None

    def serve_devtools(self, client: socket.socket) -> None:
        assert self.network is not None, "Without a sandbox, the port itself is in reach."
        with self.network.socket() as browser:
            browser.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            browser.connect(self.devtools)
            relay(client, browser)

    def note_services(self) -> set[int]:
        """Those alive now. One that dies before any call has seen it is never missed."""
        alive = self._matching(_SERVICE)
        self._services |= alive
        return alive

    def _matching(self, command_line: re.Pattern[bytes]) -> set[int]:
        found = set()
        for pid in self._processes.members():
            with suppress(OSError):
                if command_line.search(read_proc(f"{pid}/cmdline")):
                    found.add(pid)
        return found

    def lost_a_service(self) -> bool:
        return self.note_services() != self._services

    def is_running(self) -> bool:
        """For threads that cannot ask it. The launcher ends when the main process does."""
        with suppress(OSError, IndexError):
            return stat_fields(self.pid)[0] != b"Z"
        return False

    def holds_too_much(self) -> bool:
        return held_bytes(self._processes.members()) > self._sandbox.limits.memory_bytes

    def answers(self) -> bool:
        try:
            self._session.send("Browser.getVersion")
        except Error:
            return False
        return True

    def was_signalled(self) -> bool:
        """Whether one of its processes was killed or stopped, which is beyond a page's power."""
        for pid in self._processes.members():
            with suppress(OSError, IndexError):
                if stat_fields(pid)[0] == b"T":
                    return True
        return self._renderer_was_killed or not self._matching(_ZYGOTE)

    def _note_crash(self, event: dict[str, object]) -> None:
        self._renderer_was_killed |= event["status"] == "killed"

    def kill(self) -> None:
        if not self.is_killed:
            self.is_killed = True
            kill_group(self.pid)
            if self.network:
                self.network.close()


class Ended(Enum):
    """Why the browser had to be ended."""

    TIME = auto()
    MEMORY = auto()
    LOST_SERVICE = auto()
    # It died, or one of its processes got a signal that we did not send.
    KILLED = auto()


class Watchdog:
    """It ends the whole browser, since some calls never return from a hung page."""

    def __init__(self, process: BrowserProcess, seconds: float) -> None:
        self._process, self._deadline = process, time.monotonic() + seconds
        self._finished = threading.Event()
        self.ended: Ended | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._finished.set()
            thread.join()

    def _watch(self) -> None:
        while not self.ended:
            if self._finished.wait(TICK_SECONDS):
                return
            self.ended = self._reason_to_end()
        self._process.kill()
        if not self._finished.wait(CALLS_END_SECONDS):
            # Playwright waits for ever for a page that opens as the browser dies. Without its
            # driver it gives up, and the task is graded again.
            with suppress(ProcessLookupError):
                os.kill(self._process.driver, signal.SIGKILL)

    def _reason_to_end(self) -> Ended | None:
        process = self._process
        if process.lost_a_service():
            return Ended.LOST_SERVICE if process.is_running() else Ended.KILLED
        if process.holds_too_much():
            return Ended.MEMORY
        if time.monotonic() > self._deadline:
            return Ended.KILLED if process.was_signalled() else Ended.TIME
        return None


def _netlink_filter() -> bytes:
    """A seccomp program that refuses netlink sockets. On other processors it refuses nothing.

    Chromium would learn that the sandbox has only loopback and tell pages that they are offline,
    and a correct app may then hold back its requests. When it cannot ask, it says online.
    """
    program = [(_RETURN, 0, 0, _ALLOW)]
    if call := _SOCKET_CALL.get(platform.machine()):
        # A jump's two numbers say how many instructions it skips, if equal and if not.
        program[:0] = [
            (_LOAD, 0, 0, _CALL_NUMBER),
            (_JUMP_IF_EQUAL, 0, 3, call),
            (_LOAD, 0, 0, _FIRST_ARGUMENT),
            (_JUMP_IF_EQUAL, 0, 1, socket.AF_NETLINK),
            (_RETURN, 0, 0, _FAIL_WITH | errno.EAFNOSUPPORT),
        ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
