"""Run a confined command to its end, within limits on time, memory, disk and output."""

import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.processes import kill_group, resident_bytes
from grading.sandbox.soundness import on_sound_machine, spoil_attempt

KEPT_OUTPUT_BYTES = 2**20
# A shell, like bubblewrap, ends with 128 more than the signal that ended its program. Submitted
# code can do the same, so these prove a kill only where none runs.
KILLED_STATUSES = {n for sent in (signal.SIGKILL, signal.SIGTERM) for n in (-sent, 128 + sent)}

Exceeded = Literal["time", "memory", "disk"]


@dataclass(frozen=True)
class Completed:
    status: int
    # The end of standard output and standard error, where failures are reported.
    output: str
    exceeded: Exceeded | None

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.exceeded is None

    @property
    def sandbox_failed(self) -> bool:
        """Whether the output is that of the sandbox's own programs, which a command can imitate."""
        return self.output.startswith(("bwrap:", "setpriv:", "prlimit:"))


def run(
    sandbox: Sandbox, command: Command, seconds: float, kept_bytes: int = KEPT_OUTPUT_BYTES
) -> Completed:
    output = Tail(kept_bytes)
    with start(sandbox, command) as process:
        assert process.stdout is not None
        pipe = process.stdout.fileno()
        meter = ResourceSampler(sandbox, command, process.pid, seconds)
        exceeded = None
        try:
            while process.poll() is None and not (exceeded := meter.exceeded()):
                if not output.read(pipe, wait=0.05):
                    time.sleep(0.005)
        finally:
            kill_group(process.pid)
        output.drain(pipe)
    if not exceeded:
        note_ending(sandbox, process.returncode)
    return Completed(process.returncode, output.text(), exceeded)


def run_soundly(sandbox: Sandbox, command: Command, seconds: float) -> Completed:
    """For a command that changes nothing, and so can simply be run again."""
    return on_sound_machine(lambda: run(sandbox, command, seconds), lambda done: not done.ok)


def note_ending(sandbox: Sandbox, status: int) -> None:
    """bubblewrap's first process is out of a command's reach, so a signal to it is not its own."""
    if sandbox.enabled and status < 0:
        spoil_attempt()


def start(
    sandbox: Sandbox, command: Command, stdin: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """End it with `kill_group`. The sandbox also ends with the thread that started it."""
    return subprocess.Popen(
        sandbox.command_line(command),
        cwd=command.folder,
        stdin=stdin,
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

    def __init__(self, sandbox: Sandbox, command: Command, pid: int, seconds: float) -> None:
        self._limits = sandbox.limits
        self._folders = [command.folder, *command.writable]
        self._pid = pid
        self._deadline = time.monotonic() + seconds
        self._next_sample = time.monotonic() + 0.5

    def exceeded(self) -> Exceeded | None:
        now = time.monotonic()
        if now > self._deadline:
            return "time"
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
