"""Where a harness works on a task, and how it is watched there until it ends or passes a cap."""

import math
import shlex
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from authoring.gateway.server import Cause, Gateway
from authoring.solve.harnesses import HarnessLaunch
from authoring.solve.transcript import MAX_BYTES, Transcript
from fullpass_formats.benchmarks.tasks import Caps
from grading.faults import Stopped

Exceeded = Literal["time", "turns", "memory", "disk", "output"]
Sink = Callable[[bytes], object]

# Prints a log that the harness writes to a file, as it grows. Files are named by their time, so the
# main agent's comes before a sub-agent's. An earlier step's would too, so it is deleted.
_FOLLOWING = """rm -f "$HOME"/{pattern}
exec 4<&0
{command} <&4 >&2 &
harness=$!
found=
while :; do
  kill -0 $harness 2>/dev/null; ended=$?
  set -- "$HOME"/{pattern}
  if [ -z "$found" ] && [ -f "$1" ]; then exec 3<"$1"; found=1; fi
  [ -z "$found" ] || cat <&3
  [ $ended = 0 ] || break
  sleep 0.1
done
wait $harness"""


class NoAttempt(Exception):
    """Something other than the model's work ended the task. It must not become a score."""

    def __init__(self, reason: str, cause: Cause | None = None) -> None:
        super().__init__(reason)
        # What went wrong with the last call to the model, if anything.
        self.cause = cause


@dataclass(frozen=True)
class Prompt:
    text: str
    # The task's own limit, which is no cap: past it, the work is kept and any next step begins.
    seconds: float | None = None


@dataclass(frozen=True)
class Work:
    """What a harness leaves behind."""

    is_unchanged: bool
    # Stores it in a run's folder, less any keys, and returns notes for the user.
    keep: Callable[[Path], list[str]]
    # Set where the task's folder in the run holds only changes.
    deleted: list[str] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Ending:
    status: int
    seconds: float
    exceeded: Exceeded | None
    # Whether the last prompt ran out of its time.
    timed_out: bool

    @property
    def was_stopped(self) -> bool:
        return bool(self.exceeded or self.timed_out)


class Workspace(ABC):
    """An environment that holds a task's starting state, and a harness that is ready to start."""

    @abstractmethod
    def prompts(self) -> Iterable[Prompt]:
        """The task's requests. The workspace is made ready for each as it is asked for."""

    @abstractmethod
    def run_harness(
        self, request: str, on_log: Sink, on_rest: Sink, should_stop: Callable[[], bool]
    ) -> tuple[int, Exceeded | None]:
        """Its exit status, and which of the environment's limits it passed."""

    @abstractmethod
    def refused(self) -> Iterable[str]:
        """The hosts that the harness was kept from."""

    @abstractmethod
    def work(self) -> Work:
        """Raises NoAttempt if it cannot be kept."""


def shell_line(launch: HarnessLaunch) -> str:
    """It takes the request on standard input, and prints the log on standard output."""
    command = shlex.join(launch.arguments)
    if launch.log_file:
        return _FOLLOWING.format(command=command, pattern=launch.log_file)
    return f"exec {command}"


def watch(
    space: Workspace,
    caps: Caps,
    transcripts: tuple[Transcript, Transcript],
    stopping: threading.Event,
    gateway: Gateway | None,
) -> Ending:
    """The first transcript gets the log, and the second whatever else is printed."""
    log, rest = transcripts
    status, seconds, deadline, timed_out = 0, 0.0, math.inf, False
    exceeded: Exceeded | None = None

    def past_limit() -> Exceeded | None:
        if caps.seconds and seconds > caps.seconds:
            return "time"
        if caps.turns and log.summary.turns > caps.turns:
            return "turns"
        return "output" if log.size + rest.size > MAX_BYTES else None

    def should_stop() -> bool:
        is_late = time.monotonic() > deadline
        is_blocked = bool(gateway and gateway.is_blocked)
        return is_late or stopping.is_set() or is_blocked or bool(past_limit())

    for prompt in space.prompts():
        started = time.monotonic()
        deadline = started + min(prompt.seconds or math.inf, (caps.seconds or math.inf) - seconds)
        status, exceeded = space.run_harness(prompt.text, log.write, rest.write, should_stop)
        if stopping.is_set():
            raise Stopped
        # Rounded up, so that a harness stopped just past the cap is seen to be past it.
        seconds = math.ceil((seconds + time.monotonic() - started) * 1000) / 1000
        log.flush()
        rest.flush()
        exceeded, timed_out = exceeded or past_limit(), time.monotonic() > deadline
        # A later step's replies would hide why this one failed.
        if exceeded or (status and not timed_out):
            break
    return Ending(status, seconds, exceeded, timed_out)
