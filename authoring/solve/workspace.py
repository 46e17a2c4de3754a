"""Where a harness works on a task, and how it is watched there until it ends or passes a cap."""

import math
import shlex
import tarfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from authoring.gateway.provider import Cause
from authoring.gateway.server import Gateway
from authoring.solve.harnesses import HarnessLaunch
from authoring.solve.transcript import MAX_BYTES, Transcript
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.files.archives import unpack
from fullpass_formats.limits import GIB
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.faults import Stopped

Exceeded = Literal["time", "turns", "memory", "disk", "output"]
Sink = Callable[[bytes], object]

# Prints a log that the harness writes to a file, as it grows. Files are named by their time, so the
# main agent's comes before a sub-agent's. An earlier step's would too, so it is deleted. A session
# that is resumed goes on in its file, and what that had before is passed over.
_FRESH = 'rm -f "$HOME"/{pattern}; found='
_RESUMED = 'set -- "$HOME"/{pattern}; exec 3<"$1"; cat <&3 >/dev/null; found=1'
_FOLLOWING = """
exec 4<&0
{command} <&4 >&2 &
harness=$!
while :; do
  kill -0 $harness 2>/dev/null; ended=$?
  set -- "$HOME"/{pattern}
  if [ -z "$found" ] && [ -f "$1" ]; then exec 3<"$1"; found=1; fi
  [ -z "$found" ] || cat <&3
  [ $ended = 0 ] || break
  sleep 0.1
done
wait $harness"""
_CACHES = frozenset({".cache", ".npm", "node_modules"})
_LARGEST_CONVERSATION = GIB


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
    # Equal for equal work, whenever its files were written.
    digest: str
    # Stores it in a run's folder, less any keys, and returns notes for the user.
    keep: Callable[[Path], list[str]]
    # Set where the task's folder in the run holds only changes.
    deleted: list[str] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Earlier:
    """What a workspace is given to carry on from, after the one that made it was lost."""

    app: SubmittedApp
    # As `save_conversation` wrote it.
    conversation: Path
    # What `Workspace.places` was.
    places: Sequence[Path]

    def unpack_conversation(self, folder: Path) -> Path:
        """`folder` is empty. The agent wrote these files, so they are read as an upload is."""
        unpack(self.conversation, folder, on_bad_entry=lambda _: None, exact=True)
        return folder


class ConversationFilter:
    """Says which entries of a home folder are kept for a later turn."""

    def __init__(self) -> None:
        self._room = _LARGEST_CONVERSATION

    def __call__(self, header: tarfile.TarInfo) -> tarfile.TarInfo | None:
        is_plain = (header.isreg() or header.isdir()) and header.size <= self._room
        if not is_plain or not _CACHES.isdisjoint(header.name.split("/")):
            return None
        self._room -= header.size
        return header


@dataclass(frozen=True)
class Ending:
    status: int
    seconds: float
    exceeded: Exceeded | None
    # Whether the last prompt ran out of its time.
    timed_out: bool
    # Whether any did.
    ever_timed_out: bool

    @property
    def was_stopped(self) -> bool:
        return bool(self.exceeded or self.timed_out)


class Workspace(ABC):
    """An environment that holds a task's starting state, and a harness that is ready to start."""

    # The turn that is being taken, and the harness's session that it continues, if any.
    turn = 1
    session = ""
    # The working folder and the home, where they would differ in another workspace.
    places: Sequence[Path] = ()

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

    @abstractmethod
    def save_conversation(self, archive: tarfile.TarFile) -> None:
        """What the harness keeps in its home, by paths from there."""

    def verify_in_place(self, record: Path) -> None:
        raise NotImplementedError("Only a Harbor task can need a process left running.")

    def shell_line(self, launch: HarnessLaunch) -> str:
        """It takes the request on standard input, and prints the log on standard output."""
        command = shlex.join(launch.resumed(self.session) if self.session else launch.arguments)
        told = "" if launch.resume else f"export FULLPASS_TURN={self.turn}\n"
        if not launch.log_file:
            return f"{told}exec {command}"
        line = (_RESUMED if self.session else _FRESH) + _FOLLOWING
        return line.format(command=command, pattern=launch.log_file)


def layer_of(run: Path, task_id: str) -> Path:
    return run / f"{task_id}.layer.tar.gz"


def watch(
    space: Workspace,
    prompts: Iterable[Prompt],
    caps: Caps,
    transcripts: tuple[Transcript, Transcript],
    is_stopping: Callable[[], bool],
    gateway: Gateway | None,
) -> Ending:
    """The first transcript gets the log, and the second whatever else is printed."""
    log, rest = transcripts
    status, seconds, deadline, timed_out = 0, 0.0, math.inf, False
    ever_timed_out = False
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
        return is_late or is_stopping() or is_blocked or bool(past_limit())

    for prompt in prompts:
        started = time.monotonic()
        deadline = started + min(prompt.seconds or math.inf, (caps.seconds or math.inf) - seconds)
        status, exceeded = space.run_harness(prompt.text, log.write, rest.write, should_stop)
        if is_stopping():
            raise Stopped
        # Rounded up, so that a harness stopped just past the cap is seen to be past it.
        seconds = math.ceil((seconds + time.monotonic() - started) * 1000) / 1000
        log.flush()
        rest.flush()
        exceeded, timed_out = exceeded or past_limit(), time.monotonic() > deadline
        ever_timed_out |= timed_out
        # A later step's replies would hide why this one failed.
        if exceeded or (status and not timed_out) or (gateway and gateway.is_failing):
            break
    return Ending(status, seconds, exceeded, timed_out, ever_timed_out)
