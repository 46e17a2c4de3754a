"""What a command tells its user: progress on standard error, and why it ended early."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fullpass_formats.problems import Problem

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


def say(line: str) -> None:
    print(line, file=sys.stderr)


def warn(warning: Problem) -> None:
    say(f"Warning: {warning}")
