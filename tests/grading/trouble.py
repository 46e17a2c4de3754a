"""Starve and kill the processes of a grading. Only this process's descendants are ever killed."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

from grading.sandbox.processes import descendants, read_proc

# It needs 0.4 seconds of a core, and its test has a timeout of one second. 1 is the right answer.
SHELF = """import time
def f():
    start = time.process_time()
    while time.process_time() - start < 0.4: pass
    return {}
"""
TIGHT_TASK = {
    "task.json": """{
        "environment": {"python": "3.11", "pip": ["pytest==8.3.4", "pytest-timeout==2.3.1"]},
        "tests": {"command": "python -m pytest test_shelf.py --junitxml=$FULLPASS_REPORT",
                  "fail_to_pass": ["test_it"]}}""",
    "user_queries.json": '[{"text": "Make the change."}]',
    "project/shelf.py": "def f(): return 0\n",
    "hidden/test_shelf.py": "import pytest, shelf\n\n\n@pytest.mark.timeout(1)\n"
    "def test_it():\n    assert shelf.f() == 1\n",
}


@contextmanager
def busy_machine(processes_per_core, seconds=300):
    """Each loop has its own session, since the scheduler may share cores between sessions."""
    loop = ["perl", "-e", f"alarm {seconds}; 1 while 1"]
    count = processes_per_core * len(os.sched_getaffinity(0))
    loops = [subprocess.Popen(loop, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for process in loops:
            process.kill()
        for process in loops:
            process.wait()


def own_processes():
    """The command line of each descendant, by its id."""
    found = {}
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            found[pid] = read_proc(f"{pid}/cmdline").replace(b"\0", b" ").decode(errors="replace")
    return found


def kill_matching(matches, number=signal.SIGKILL):
    """Signal the descendants whose command line matches, and return their ids."""
    victims = [pid for pid, command in own_processes().items() if matches(command)]
    for pid in victims:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return victims


def kill_sandbox_of(matches, number=signal.SIGKILL):
    """Signal, from outside, the sandboxes in which a matching command runs."""
    commands, victims = own_processes(), []
    for pid in (pid for pid, command in commands.items() if "bwrap " in command):
        if any(matches(commands.get(inside, "")) for inside in descendants(pid)):
            victims.append(pid)
    # The first is the outermost.
    for pid in victims[:1]:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return victims[:1]


@contextmanager
def killing(matches, number=signal.SIGKILL, kill=kill_matching):
    """Signal matching descendants once, as soon as there are any. Fails if none appears."""
    victims, finished = [], threading.Event()

    def watch():
        while not victims and not finished.wait(0.05):
            victims.extend(kill(matches, number))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
    assert victims, "No process matched, so nothing was tested."
