"""Run the functions of a task's checks.py against an app, and keep the evidence.

Anyone may have written a benchmark. So checks.py gets the task's folder, the app and the browser,
and nothing else of this machine. What it says is checked like any other input.
"""

import json
import math
import select
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from playwright.sync_api import Error
from pydantic import Base64Bytes, BaseModel, Field

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import Finding, ObservationKind
from fullpass_formats.grades.verdicts import Verdict
from grading.browser.chromium import Chromium, Observed
from grading.browser.session import Session
from grading.browser.visit import PageEvents
from grading.evidence import Evidence, printable
from grading.faults import BrokenCheck, BrowserFailed, SandboxUnavailable
from grading.sandbox import execution
from grading.sandbox.bubblewrap import Command, Sandbox, python_command
from grading.sandbox.copies import copy_folder
from grading.sandbox.execution import KILLED_STATUSES, Completed, Tail
from grading.sandbox.network import Network, join_network
from grading.sandbox.processes import kill_group
from grading.sites.site import Site

BROKEN = "One of the benchmark's checks is broken. A maintainer has to fix it."
_LOST = "The grader's browser stopped working."
_START_SECONDS = 120
_POLL_SECONDS = 0.1
_MOST_MESSAGE_BYTES = 128 * 2**20
_KEPT_OUTPUT_BYTES = 8000


class CheckResult(BaseModel):
    verdict: Verdict = Verdict.FAIL
    reason: str = ""
    image: Base64Bytes | None = None
    events: PageEvents = Field(default_factory=PageEvents)
    # How the check is broken, why the app did not load, or how the browser was lost.
    broken: str = ""
    not_loaded: str = ""
    lost: str = ""
    # What checks.py defines, in answer to the start.
    names: list[str] = []


class _Message(BaseModel):
    request: tuple[str, str] | None = None
    loaded: bool = False
    action: str | None = None
    blames_page: bool | None = None
    result: CheckResult | None = None


def checker_command(task: Task, sandbox: Sandbox, downloads: Path) -> Command:
    files = [task.checks_file, *task.helper_modules]
    if sandbox.enabled:
        copy_folder(task.folder, copy := sandbox.new_folder())
        for file in filter(Path.is_symlink, files):
            # Tasks may share a helper that lies elsewhere in their benchmark.
            if file.resolve().is_relative_to(task.folder.parents[1]):
                (copy / file.name).unlink()
                shutil.copyfile(file, copy / file.name)
        sandbox.chown(copy)
        sandbox.show_as(task.folder, copy)
    code = "from grading.checks.program import main; main()"
    command = python_command(sandbox, code, *map(str, files), with_packages=True)
    return replace(
        command,
        readable=[*command.readable, task.folder],
        writable=[downloads],
        # Playwright has the browser save downloads in its temporary folder.
        environment={"TMPDIR": str(downloads)},
    )


class Checker:
    """One start of the program. Raises BrokenCheck if checks.py cannot be imported."""

    def __init__(self, sandbox: Sandbox, command: Command) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = execution.start(sandbox, command, stdin=theirs.fileno())
        self._output, self._unread = Tail(_KEPT_OUTPUT_BYTES), bytearray()
        self._network: Network | None = None
        self.is_running = True
        deadline = time.monotonic() + _START_SECONDS
        message = self._receive(lambda: time.monotonic() > deadline)
        if not (message and message.result) or message.result.broken:
            self.stop()
            said = message.result.broken if message and message.result else ""
            raise BrokenCheck(BROKEN, said or f"Importing it took {_START_SECONDS} seconds.")
        self.names = frozenset(message.result.names)
        if sandbox.enabled:
            self._network = join_network(self._process.pid, sandboxed=True)

    def run(self, name: str, session: Session, actions: list[str]) -> CheckResult:
        """Run one check, within `Chromium.deadline`."""
        try:
            if self._network:
                session.open_to(self._network)
            devtools = "http://{}:{}".format(*session.process.devtools)
            self._send({"name": name, "devtools": devtools, "settings": asdict(session.settings)})
            result = self._serve(name, session, actions)
            if result.lost:
                raise BrowserFailed(_LOST, result.lost)
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError):
                raise BrowserFailed(_LOST, str(error)) from error
            raise
        session.events = result.events
        if result.not_loaded:
            raise Error(result.not_loaded)
        return result

    def stop(self) -> None:
        if self.is_running:
            self.is_running = False
            with self._process, self._socket:
                kill_group(self._process.pid)
            if self._network:
                self._network.close()

    def _serve(self, name: str, session: Session, actions: list[str]) -> CheckResult:
        started, own_code_since = time.monotonic(), math.inf
        while message := self._receive(lambda: session.process.is_killed):
            if message.result:
                return message.result
            if message.request:
                self._send(asdict(session.cdn.answer(*message.request)))
            if message.loaded:
                session.process.note_services()
                session.cdn.page_has_loaded()
                self._send({})
            if message.action:
                actions.append(message.action)
            if message.blames_page is not None:
                own_code_since = math.inf if message.blames_page else time.monotonic()
        self.stop()
        now = time.monotonic()
        was_stuck = now - own_code_since > (now - started) / 2
        return CheckResult(broken=f"{name} used up the time for a page." if was_stuck else "")

    def _send(self, message: dict[str, object]) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _receive(self, is_too_late: Callable[[], bool]) -> _Message | None:
        assert self._process.stdout is not None
        output = self._process.stdout.fileno()
        while (end := self._unread.find(b"\n")) < 0 and len(self._unread) < _MOST_MESSAGE_BYTES:
            ready = select.select([self._socket.fileno(), output], [], [], _POLL_SECONDS)[0]
            if is_too_late():
                return None
            if output in ready:
                self._output.read(output, wait=0)
            if self._socket.fileno() in ready:
                chunk = b""
                with suppress(ConnectionError):
                    chunk = self._socket.recv(2**20)
                if not chunk:
                    raise self._why_it_ended(output)
                self._unread += chunk
        line = self._unread[:end]
        del self._unread[: end + 1]
        try:
            return _Message.model_validate(json.loads(line))
        except ValueError as error:
            self.stop()
            raise BrokenCheck(BROKEN, f"It upset the program that runs it: {error}") from None

    def _why_it_ended(self, output: int) -> Exception:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._output.drain(output)
        self.stop()
        ending = Completed(self._process.returncode, self._output.text(), None)
        if ending.status in KILLED_STATUSES:
            return BrowserFailed(_LOST, "The program that runs the checks was killed.")
        if ending.sandbox_failed:
            return SandboxUnavailable("The sandbox for the checks did not start.", ending.output)
        return BrokenCheck(BROKEN, f"It ended with status {ending.status}.\n{ending.output}")


_MAX_REASON_CHARACTERS = 2000


class Checks:
    def __init__(self, task: Task, sandbox: Sandbox, chromium: Chromium) -> None:
        self._task, self._sandbox, self._chromium = task, sandbox, chromium
        self._checker: Checker | None = None
        self._broken: list[str] = []

    def defines(self, name: str) -> bool:
        return name in (self._checker or self._start()).names

    def run(self, names: Mapping[int, str], site: Site, evidence: Evidence) -> dict[int, Finding]:
        """A broken check is only noted, so that `raise_if_broken` can report them all at once."""
        return {number: self._run_one(name, site, evidence) for number, name in names.items()}

    def raise_if_broken(self) -> None:
        if self._checker is None:
            self._start()
        if self._broken:
            raise BrokenCheck(BROKEN, "\n".join(self._broken))

    def close(self) -> None:
        if self._checker:
            self._checker.stop()

    def _start(self) -> Checker:
        """It starts when first needed, and again after a hung page has ended it."""
        if not (self._checker and self._checker.is_running):
            self._checker = Checker(self._sandbox, self._command)
        return self._checker

    @cached_property
    def _command(self) -> Command:
        return checker_command(self._task, self._sandbox, self._chromium.downloads)

    def _run_one(self, name: str, site: Site, evidence: Evidence) -> Finding:
        """Each check has a fresh session. A page that hangs or crashes fails this check alone."""
        actions: list[str] = []

        def prepare() -> None:
            actions.clear()
            if name not in self._start().names:
                raise BrokenCheck(BROKEN, f"checks.py has no function {name}.")

        def look(session: Session) -> CheckResult:
            return self._start().run(name, session, actions)

        observed = self._chromium.observe(site, look, _is_failure, prepare)
        if observed.seen and observed.seen.broken and not observed.events.crashed:
            self._broken.append(observed.seen.broken)
            return Finding(verdict=Verdict.FAIL, source="rule", reason=BROKEN)
        return _finding(name, observed, actions, evidence)


def _is_failure(result: CheckResult) -> bool:
    return result.verdict != Verdict.PASS


def _finding(
    name: str, observed: Observed[CheckResult], actions: list[str], evidence: Evidence
) -> Finding:
    result, prefix = observed.seen or CheckResult(), name.replace("_", "-")
    done = "\n".join(actions) or "The check made no action."
    console = "\n".join(observed.events.console)
    found: list[tuple[str, ObservationKind, str, str | bytes | None]] = [
        (prefix, "screenshot", f"The page after {name}", result.image),
        (f"{prefix}-actions", "actions", f"What {name} did", done),
        (f"{prefix}-console", "console", f"The console during {name}", console),
        (f"{prefix}-server", "text", f"The server's output during {name}", observed.server_log),
    ]
    return Finding(
        verdict=Verdict.FAIL if observed.fault else result.verdict,
        source="check",
        reason=printable(str(observed.fault or result.reason), _MAX_REASON_CHARACTERS),
        observations=[
            evidence.save(id, kind, caption, content)
            for id, kind, caption, content in found
            if content
        ],
    )
