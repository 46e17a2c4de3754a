"""Run a confined command to its end, within limits on time, memory, disk and output."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.clock import FairClock, Span
from grading.sandbox.processes import kill_group, resident_bytes
from grading.sandbox.soundness import Doubt, doubt_of_timeout, out_of_memory_kills

KEPT_OUTPUT_BYTES = 2**20

Exceeded = Literal["time", "memory", "disk"]

# A shell, like bubblewrap, ends with 128 more than the signal that ended its program.
_KILLED_STATUSES = {
    status
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
    for status in (-number, 128 + number)
}
# What shells, Node, Python, pytest-xdist and Playwright print when a process below them is killed.
_REPORTS_A_KILL = re.compile(
    r"(?m)(^|\d )(Killed|Terminated)($|  )|SIGKILL|signal:? (9|killed)\b|(code|status):? (137|-9)\b"
    r"|(Page|Target|worker '\w+') crashed|[Ww]orker (process )?exited unexpectedly"
)


@dataclass(frozen=True)
class Completed:
    status: int
    # The end of standard output and standard error, where failures are reported.
    output: str
    exceeded: Exceeded | None
    span: Span = field(default_factory=Span)
    # Whether the kernel ended any process on this machine meanwhile, for lack of memory.
    memory_ran_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.exceeded is None

    @property
    def sandbox_failed(self) -> bool:
        """Whether the output is that of the sandbox's own programs, which a command can imitate."""
        return self.output.startswith(("bwrap:", "setpriv:", "prlimit:"))

    @property
    def was_killed(self) -> bool:
        """Whether it was ended by a signal, and not for passing a limit."""
        return not self.exceeded and self.status in _KILLED_STATUSES

    @property
    def reports_a_kill(self) -> bool:
        return bool(_REPORTS_A_KILL.search(self.output))

    @property
    def doubt(self) -> Doubt | None:
        """Why a failure of this command may be the machine's. Pass it to `confirmed`."""
        if self.exceeded in ("memory", "disk"):
            return None
        # A command may also hang because a process that it waits for was killed.
        if self.was_killed or self.memory_ran_out or self.reports_a_kill:
            return Doubt.KILLED
        return doubt_of_timeout(self.span) if self.exceeded else None


def run(
    sandbox: Sandbox, command: Command, seconds: float, kept_bytes: int = KEPT_OUTPUT_BYTES
) -> Completed:
    """`seconds` are those of a `FairClock`, so waits for a core do not count."""
    output, memory_kills = Tail(kept_bytes), out_of_memory_kills()
    with start(sandbox, command) as process:
        assert process.stdout is not None
        pipe = process.stdout.fileno()
        clock = FairClock(process.pid)
        meter = ResourceSampler(sandbox, command, process.pid, seconds, clock.now)
        exceeded = None
        try:
            while process.poll() is None and not (exceeded := meter.exceeded()):
                if not output.read(pipe, wait=0.05):
                    time.sleep(0.005)
        finally:
            kill_group(process.pid)
        output.drain(pipe)
    memory_ran_out = out_of_memory_kills() > memory_kills
    return Completed(process.returncode, output.text(), exceeded, clock.elapsed(), memory_ran_out)


def start(sandbox: Sandbox, command: Command) -> subprocess.Popen[bytes]:
    """End it with `kill_group`. The sandbox also ends with the thread that started it."""
    return subprocess.Popen(
        sandbox.command_line(command),
        cwd=command.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


class Tail:
    """The end of what a command has printed."""

    def __init__(self, kept_bytes: int = KEPT_OUTPUT_BYTES) -> None:
        self._kept, self._kept_bytes = bytearray(), kept_bytes
        self._cut = False

    def read(self, pipe: int, wait: float) -> bool:
        chunk = os.read(pipe, 65536) if select.select([pipe], [], [], wait)[0] else b""
        self._kept += chunk
        if len(self._kept) > self._kept_bytes:
            del self._kept[: -self._kept_bytes]
            self._cut = True
        return bool(chunk)

    def drain(self, pipe: int) -> None:
        # Bounded, since without a sandbox a stray process may go on writing.
        for _ in range(32):
            if not self.read(pipe, wait=0):
                break

    def text(self) -> str:
        notice = "[earlier output left out]\n" if self._cut else ""
        return notice + self._kept.decode(errors="replace")


class ResourceSampler:
    """The kernel limits each process and file alone, so the totals are sampled."""

    def __init__(
        self,
        sandbox: Sandbox,
        command: Command,
        pid: int,
        seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._limits = sandbox.limits
        self._folders = [command.folder, *command.writable]
        self._pid = pid
        self._clock = clock
        self._deadline = clock() + seconds
        self._next_sample = time.monotonic() + 0.5

    def exceeded(self) -> Exceeded | None:
        if self._clock() > self._deadline:
            return "time"
        now = time.monotonic()
        if now < self._next_sample:
            return None
        if resident_bytes(self._pid) > self._limits.memory_bytes:
            return "memory"
        if _disk_bytes(self._folders) > self._limits.disk_bytes:
            return "disk"
        # Measuring a large node_modules is slow; give it a tenth of the time at most.
        self._next_sample = now + max(0.5, 10 * (time.monotonic() - now))
        return None


def _disk_bytes(folders: list[Path]) -> int:
    report = subprocess.run(
        ["du", "-skc", *folders], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False
    )
    return 1024 * int(report.stdout.splitlines()[-1].split()[0])
