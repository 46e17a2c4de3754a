"""The processes of a site, and the supervisor that runs them all on one machine."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from django.conf import settings

from fullpass.http.slow_senders import SERVER_THREADS
from grading.environments.engine import has_engine
from submissions.models import Job

logger = logging.getLogger(__name__)

STOP_SECONDS = 15
VALIDATION_SLOTS = 2
CONNECTIONS_PER_WEB_WORKER = 512
PR_SET_PDEATHSIG = 1


def web_command(host: str, port: int, workers: int) -> list[str]:
    return [
        *(sys.executable, "-m", "granian", "fullpass.wsgi:application", "--interface=wsgi"),
        *(f"--host={host}", f"--port={port}", f"--workers={workers}"),
        *(f"--blocking-threads={SERVER_THREADS}", f"--backpressure={CONNECTIONS_PER_WEB_WORKER}"),
        *("--respawn-failed-workers", "--workers-kill-timeout=5", "--log-level=error"),
    ]


def worker_commands() -> dict[str, list[str]]:
    """Each has slots of its own, so agents that wait on a model hold up no other work."""
    queues = [Job.Queue.VALIDATION, Job.Queue.GRADING, *[Job.AGENTS] * bool(settings.LAUNCH_CONFIG)]
    return {f"{queue} worker": worker_command(queue) for queue in queues}


def worker_command(queue: str) -> list[str]:
    own_slots = {Job.Queue.VALIDATION.value: VALIDATION_SLOTS, Job.AGENTS: settings.AGENT_SLOTS}
    slots = own_slots.get(queue, settings.GRADING_SLOTS)
    if queue == Job.Queue.GRADING and has_engine():
        # One process takes both, so that they share its slots and its cores.
        queue = f"{queue},{Job.Queue.CONTAINERS}"
    # Threads are enough: the heavy work of a job happens in its own child process.
    return [
        *(sys.executable, "-m", "celery", "--quiet", "--app=fullpass.celery", "worker"),
        *(f"--queues={queue}", "--pool=threads", f"--concurrency={slots}"),
        *("--without-gossip", "--without-mingle", "--without-heartbeat"),
    ]


def replace_process(command: list[str]) -> NoReturn:
    """Replace this process, so that signals and the exit status are the command's own."""
    sys.stdout.flush()
    os.execve(command[0], command, _child_environment())


def _child_environment() -> dict[str, str]:
    # Keeps a folder named "grading" in the working directory from being imported.
    return os.environ | {"PYTHONSAFEPATH": "1"}


def stop_signal() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _end_with_parent() -> Callable[[], object] | None:
    """Even a supervisor that is killed outright should leave no server behind."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class Supervisor:
    """Starts the commands, restarts any that ends, and stops them all on leaving."""

    def __init__(self, commands: Mapping[str, Sequence[str]]) -> None:
        self._commands = commands
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Supervisor":
        for name in self._commands:
            self._start(name)
        return self

    def _start(self, name: str) -> None:
        self._children[name] = subprocess.Popen(
            self._commands[name],
            stdin=subprocess.DEVNULL,
            # In its own session, the child does not get Ctrl-C, so only the supervisor stops it.
            start_new_session=True,
            preexec_fn=_end_with_parent(),
            env=_child_environment(),
        )

    def ended(self) -> list[str]:
        return [name for name, child in self._children.items() if child.poll() is not None]

    def restart_ended(self) -> None:
        for name in self.ended():
            logger.error("The %s ended; starting it again", name)
            self._kill(self._children[name])
            self._start(name)

    def __exit__(self, *exception: object) -> None:
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            self._kill(child)

    @staticmethod
    def _kill(child: subprocess.Popen[bytes]) -> None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
