"""Start Chromium in the sandbox, and notice when one of its processes dies."""

import re
import shlex
import socket
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Error, Playwright

from grading.browser import socks
from grading.faults import BrowserFailed
from grading.sandbox.bridge import relay
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.interfaces import netlink_filter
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


class BrowserProcess:
    """One start of Chromium. Raises BrowserFailed if it does not start."""

    def __init__(
        self, playwright: Playwright, program: Path, sandbox: Sandbox, downloads: Path
    ) -> None:
        self._sandbox = sandbox
        # The checks drive the browser through this port. No page can reach it, past its proxy.
        self.devtools = ("127.0.0.1", _DEVTOOLS_PORT if sandbox.enabled else free_port())
        launcher, pid_file = sandbox.scratch / "chromium", sandbox.scratch / "chromium.pid"
        (filter_file := sandbox.scratch / "chromium.bpf").write_bytes(netlink_filter())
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
        alive = set()
        for pid in self._processes.members():
            with suppress(OSError):
                if _SERVICE.search(read_proc(f"{pid}/cmdline")):
                    alive.add(pid)
        self._services |= alive
        return alive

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
        return self._renderer_was_killed

    def _note_crash(self, event: dict[str, object]) -> None:
        self._renderer_was_killed |= event["status"] == "killed"

    def kill(self) -> None:
        if not self.is_killed:
            self.is_killed = True
            kill_group(self.pid)
            if self.network:
                self.network.close()
