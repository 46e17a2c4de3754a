"""How a command ends when it fails or is stopped."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOPPED_STATUS = 130


class CommandFailed(Exception):
    """The message is printed with no traceback, and the command exits with `status`."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def stoppable(message: str) -> Iterator[None]:
    """Ctrl-C or a job runner's SIGTERM unwinds the block, which cleans up, and says `message`."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise CommandFailed(message, STOPPED_STATUS) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
