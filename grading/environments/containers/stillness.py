"""Stop a container's processes while a folder that they may write to is copied out.

At a file that changes while it is read, Podman ends the archive and reports no error. Its own pause
would not do, since it then names mounts and follows links otherwise.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from docker.errors import APIError

from grading.environments.containers.client import ENGINE_ERRORS, Stream
from grading.environments.containers.container import ROOT, Container

# The processes go on at the second line, or at the end of input if the worker dies.
_HOLD = "read -r _; kill -STOP -1; echo; read -r _; kill -CONT -1"
_ANSWER_SECONDS = 60


@contextmanager
def held_still(*containers: Container) -> Iterator[None]:
    # Services share their processes, so each hold stops the one before, and must end before it.
    with ExitStack() as stack:
        for container in filter(_may_be_busy, containers):
            # A service may have ended, or have no shell.
            with suppress(APIError):
                hold = stack.enter_context(container.start_shell(_HOLD, user=ROOT)[1])
                stack.callback(_go_on, hold)
                _go_on(hold)
        yield


def _may_be_busy(container: Container) -> bool:
    """Asking takes a tenth of the time of a command, and most tasks leave nothing running."""
    with suppress(*ENGINE_ERRORS, KeyError):
        stats = container.api.stats(container.name, stream=False, one_shot=True)
        return not 0 < stats["pids_stats"]["current"] <= container.keepers
    return True


def _go_on(hold: Stream) -> None:
    """Let it take its next step, and wait until it has. The shell may first print warnings."""
    (limit := threading.Timer(_ANSWER_SECONDS, hold.hang_up)).start()
    try:
        with suppress(OSError):
            hold.send(b"\n")
            while hold.read(1) and hold.is_error:
                pass
    finally:
        limit.cancel()
