"""Stop a container's processes while a folder that they may write to is copied out.

At a file that changes while it is read, Podman ends the archive and reports no error. Its own pause
would not do, since it then names mounts and follows links otherwise.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from signal import SIGCONT, SIGSTOP

from docker.errors import APIError

from grading.environments.containers.client import ENGINE_ERRORS, Stream, start_process
from grading.environments.containers.container import ROOT, Container
from grading.environments.containers.network import RELAYS_PYTHON

# The processes go on at the second line, or at the end of input if the worker dies.
_HOLD_MAIN = ("sh", "-c", "read -r _; kill -STOP -1; echo; read -r _; kill -CONT -1")
# A service may have no shell, so the relay does the same for all of them.
_HOLD_SERVICES = (
    *RELAYS_PYTHON,
    "-c",
    f"import os; os.read(0, 1); os.kill(-1, {SIGSTOP:d}); os.write(1, b'.')\n"
    f"os.read(0, 1); os.kill(-1, {SIGCONT:d})",
)
# The first process of "main" and its subshell do nothing but keep it running.
_IDLE_PROCESSES = 2
_ANSWER_SECONDS = 60


@contextmanager
def held_still(*containers: Container) -> Iterator[None]:
    """Give all that run together, since any of them may write to a volume that is being read."""
    with ExitStack() as stack:
        for name, each in {each.relay or each.name: each for each in containers}.items():
            if each.relay or _may_be_busy(each):
                # A submission may have wrecked its container.
                with suppress(APIError):
                    command = _HOLD_SERVICES if each.relay else _HOLD_MAIN
                    hold = stack.enter_context(start_process(each.api, name, command, user=ROOT)[1])
                    stack.callback(_go_on, hold)
                    _go_on(hold)
        yield


def _may_be_busy(container: Container) -> bool:
    """Asking takes a tenth of the time of a command, and most tasks leave nothing running."""
    with suppress(*ENGINE_ERRORS, KeyError):
        stats = container.api.stats(container.name, stream=False, one_shot=True)
        return not 0 < stats["pids_stats"]["current"] <= _IDLE_PROCESSES
    return True


def _go_on(hold: Stream) -> None:
    """Let it take its next step, and wait until it has. It may first print warnings."""
    (limit := threading.Timer(_ANSWER_SECONDS, hold.hang_up)).start()
    try:
        with suppress(OSError):
            hold.send(b"\n")
            while hold.read(1) and hold.is_error:
                pass
    finally:
        limit.cancel()
