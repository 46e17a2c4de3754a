"""Run a harness until it ends, passes a cap, or is told to stop."""

import math
import os
import select
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from authoring.solve.transcript import MAX_BYTES, GrowingFile, Transcript
from authoring.solve.workspace import Workspace
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.limits import MIB
from grading.faults import Stopped
from grading.sandbox.execution import ResourceSampler
from grading.sandbox.processes import kill_group

Exceeded = Literal["time", "turns", "memory", "disk", "output"]


@dataclass(frozen=True)
class Ending:
    status: int
    seconds: float
    exceeded: Exceeded | None


def watch(
    space: Workspace,
    request: str,
    caps: Caps,
    log_file: str,
    transcripts: tuple[Transcript, Transcript],
    stopping: threading.Event,
) -> Ending:
    """The first transcript gets the log, and the second whatever else is printed."""
    log, rest = transcripts
    with tempfile.TemporaryFile() as given:
        given.write(request.encode())
        given.seek(0)
        line = space.sandbox.command_line(space.command)
        started = time.monotonic()
        process = subprocess.Popen(
            line,
            cwd=space.command.folder,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    with process, closing(GrowingFile(space.home, log_file)) as file:
        assert process.stdout is not None
        assert process.stderr is not None
        pipes = {process.stdout.fileno(): rest if log_file else log, process.stderr.fileno(): rest}

        def read() -> bool:
            written = file.read() if log_file else b""
            log.write(written)
            ready = select.select(list(pipes), [], [], 0 if written else 0.02)[0]
            for pipe in ready:
                if chunk := os.read(pipe, MIB):
                    pipes[pipe].write(chunk)
                else:
                    del pipes[pipe]
            return bool(written or ready)

        meter = ResourceSampler(space.sandbox, space.command, process.pid, caps.seconds or math.inf)
        exceeded: Exceeded | None = None
        try:
            while process.poll() is None and not exceeded and not log.locked_out:
                if stopping.is_set():
                    raise Stopped
                read()
                exceeded = _past_limit(log, rest, caps) or meter.exceeded()
        finally:
            kill_group(process.pid)
        # Rounded up, so that a harness stopped just past the cap is seen to be past it.
        seconds = math.ceil((time.monotonic() - started) * 1000) / 1000
        # Bounded, since without a sandbox a stray process may go on writing.
        for _ in range(64):
            if not read():
                break
    log.flush()
    rest.flush()
    if not exceeded and caps.seconds and seconds > caps.seconds:
        exceeded = "time"
    return Ending(process.returncode, seconds, exceeded or _past_limit(log, rest, caps))


def _past_limit(log: Transcript, rest: Transcript, caps: Caps) -> Exceeded | None:
    if caps.turns and log.summary.turns > caps.turns:
        return "turns"
    return "output" if log.size + rest.size > MAX_BYTES else None
