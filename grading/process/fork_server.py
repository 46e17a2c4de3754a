"""A process that imports the graders once, and forks each task's child process.

Importing costs more than a second of processor time, which is a third of a small task. This process
never sees a job, so no task can inherit anything from another. It ends when its caller does.
"""

import gc
import importlib
import os
import signal
import socket
import sys
from contextlib import suppress

from grading.process import child


def main() -> None:
    """Each request names the modules to import, and carries the new child's four descriptors."""
    requests = socket.socket(fileno=sys.stdin.fileno())
    # The kernel then reaps the children.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Imports make no garbage, and collecting would copy each page of memory into every child.
    gc.disable()
    while True:
        modules, descriptors, _, _ = socket.recv_fds(requests, 4096, 4)
        if not descriptors:
            return
        for name in modules.decode().split():
            # The child meets the same error, and can report it.
            with suppress(Exception):
                importlib.import_module(name)
        gc.freeze()
        if os.fork() == 0:
            requests.detach()
            _become_child(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _become_child(control: int, reports: int, errors: int, go_ahead: int) -> None:
    # A signal to the caller's process group must leave the child alive to clean up.
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.enable()
    for standard, descriptor in enumerate((control, reports, errors)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    child.main(go_ahead)


if __name__ == "__main__":
    main()
