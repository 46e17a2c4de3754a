"""Start and end the child process of one task, with no more computing at once than there are cores.

An app's own timers run by the wall clock, so tasks that crowd each other have to repeat their
failures. A task that waits for a model needs no core, and any number may do so.
"""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from fullpass_formats.benchmarks.tasks import Kind
from grading.environments.engine import engine_variables
from grading.faults import PlatformFault, Stopped
from grading.process.child import VERIFIERS
from grading.protocol import CLEANED_UP, GradingRequest, Launch
from grading.sandbox.monitor import core_count
from grading.sandbox.processes import kill_group

_CLEANUP_SECONDS = 60
# What it takes to find Python's libraries, Node, Chromium and certificates. No secrets.
_INHERITED = (
    *("PATH", "HOME", "LD_LIBRARY_PATH", "XDG_CACHE_HOME", "PLAYWRIGHT_BROWSERS_PATH"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
)
# How this machine finds Pythons and packages. No sandbox gets them, as they may hold passwords.
_INHERITED_FOR_ENVIRONMENTS = (
    *("UV_", "CONDA", "MAMBA", "PYENV_ROOT", "XDG_CONFIG_HOME"),
    *("SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


@dataclass(frozen=True)
class Child:
    pid: int
    # A line of JSON for each `Report`.
    reports: IO[bytes]
    # Write one byte here after handling a report of usage or of a checkpoint.
    go_ahead: IO[bytes]


@contextmanager
def child_process(job: GradingRequest, errors: IO[bytes]) -> Iterator[Child]:
    """What it prints goes to `errors`. It and all below it have ended when the block has."""
    # The second attempt is for a fork server that was killed since the last task.
    for _ in range(2):
        with ExitStack() as stack:
            if child := _start(job, errors, stack):
                yield child
                return
        _FORK_SERVER.forget()
    raise PlatformFault("The grader's process did not start.", last_words(errors))


def last_words(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 8000))
    return errors.read().decode(errors="replace")


def _start(job: GradingRequest, errors: IO[bytes], stack: ExitStack) -> Child | None:
    with ExitStack() as handed_over:
        control, its_control = socket.socketpair()
        reports, its_reports = _pipe()
        its_go_ahead, go_ahead = _pipe()
        for end in (control, reports, go_ahead):
            stack.enter_context(end)
        for end in (its_control, its_reports, its_go_ahead):
            handed_over.enter_context(end)
        ends = [end.fileno() for end in (its_control, its_reports, errors, its_go_ahead)]
        _FORK_SERVER.request(_modules(job), ends, errors)
    with suppress(OSError, ValueError):
        pid = int(control.recv(32))
        stack.callback(_end, pid, control)
        launch = Launch(job=job, environment=_environment(job))
        control.sendall(launch.model_dump_json().encode() + b"\n")
        return Child(pid, reports, go_ahead)
    return None


def _end(pid: int, control: socket.socket) -> None:
    with suppress(OSError):
        control.shutdown(socket.SHUT_WR)
    with suppress(OSError):
        control.settimeout(_CLEANUP_SECONDS)
        if control.recv(1) == CLEANED_UP:
            return
    kill_group(pid)


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb", buffering=0), os.fdopen(writing, "wb", buffering=0)


def _modules(job: GradingRequest) -> list[str]:
    """What the task is sure to import."""
    modules = [VERIFIERS[job.task.kind].partition(":")[0]]
    if job.task.kind is Kind.BROWSER and (judging := job.options.judging):
        client = "anthropic" if judging.judge.provider == "anthropic" else "openai"
        modules += ["grading.judging.judge", f"grading.llm.{client}_client"]
    return modules


def _base_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | {"PYTHONPATH": str(Path(__file__).resolve().parents[2]), "PYTHONUTF8": "1"}


def _environment(job: GradingRequest) -> dict[str, str]:
    environment = _base_environment() | {"TMPDIR": str(job.scratch)}
    if job.task.environment:
        environment |= {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_INHERITED_FOR_ENVIRONMENTS)
        }
    if job.task.needs_engine:
        environment |= engine_variables()
    if job.options.keeps_builds:
        # For Playwright's driver, which then need not be compiled for each task. No sandbox has it.
        environment["NODE_COMPILE_CACHE"] = str(Path(job.options.build_cache).with_name("driver"))
    return environment


class _ForkServer:
    """This process's hold on `fork_server.py`, which is started for the first task."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: socket.socket | None = None

    def request(
        self, modules: Sequence[str], descriptors: Sequence[int], errors: IO[bytes]
    ) -> None:
        """If this fails, no child ever writes to the descriptors."""
        with self._lock:
            self._requests = self._requests or self._start(errors)
            with suppress(OSError):
                socket.send_fds(self._requests, [" ".join(modules).encode()], descriptors)

    def forget(self) -> None:
        """One that still runs serves the requests that it has, and then ends."""
        with self._lock:
            requests, self._requests = self._requests, None
        if requests:
            requests.close()

    def _start(self, errors: IO[bytes]) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "grading.process.fork_server"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=_base_environment(),
                start_new_session=True,
            )
        threading.Thread(target=server.wait, daemon=True).start()
        return ours


_FORK_SERVER = _ForkServer()


_POLL_SECONDS = 0.5


class Cores:
    """First come, first served: the first `count` in the line have a core each."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._line: list[object] = []
        self._changed = threading.Condition()

    def wait(self, claimant: object, seconds: float) -> bool:
        """Join the line, or keep one's place in it. True once `claimant` has a core."""
        with self._changed:
            if claimant not in self._line:
                self._line.append(claimant)
            return self._changed.wait_for(lambda: claimant in self._line[: self._count], seconds)

    def leave(self, claimant: object) -> None:
        with self._changed:
            if claimant in self._line:
                self._line.remove(claimant)
                self._changed.notify_all()


class CpuSlot:
    """One task's hold on a core, from entering the block until leaving it."""

    def __init__(self, cores: Cores, should_stop: Callable[[], bool] | None) -> None:
        self._cores, self._should_stop = cores, should_stop

    def __enter__(self) -> Self:
        self.take()
        return self

    def __exit__(self, *exception: object) -> None:
        self.give_back()

    def take(self) -> None:
        try:
            while not self._cores.wait(self, _POLL_SECONDS):
                if self._should_stop and self._should_stop():
                    raise Stopped
        except BaseException:
            self.give_back()
            raise

    def give_back(self) -> None:
        self._cores.leave(self)


CORES = Cores(core_count())
