"""The process of one task: it forks a grader and cleans up after it.

It runs nothing that can hang, so it is always free to notice that its standard input has closed,
as happens however the parent ends.
"""

import ctypes
import os
import pkgutil
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from fullpass_formats.benchmarks.tasks import Kind
from fullpass_formats.grades.results import TaskGrade
from grading.evidence import Evidence
from grading.faults import PlatformFault
from grading.protocol import CLEANED_UP, FaultReport, GradingRequest, Launch, Report, Send
from grading.sandbox.monitor import TASK
from grading.sandbox.processes import kill_descendants
from grading.sandbox.scratch import remove_tree

Verifier = Callable[[GradingRequest, Send], TaskGrade]
# They are given by name, so that a worker that grades only test suites loads no browser.
VERIFIERS = {
    Kind.BROWSER: "grading.stages:grade_web_app",
    Kind.SCRIPT: "grading.verifiers.script.grader:grade_script",
    Kind.SUITE: "grading.suites.grader:grade_suite",
}

_PR_SET_CHILD_SUBREAPER = 36


def main(go_ahead: int) -> NoReturn:
    """Standard input is a socket: this sends its process id, and is sent the job."""
    control = sys.stdin.fileno()
    os.write(control, str(os.getpid()).encode())
    launch = Launch.model_validate_json(sys.stdin.buffer.readline())
    os.environ.clear()
    os.environ.update(launch.environment)
    # Python remembers the temporary folder, and an import may have asked for it.
    tempfile.tempdir = None
    # Orphans come to us and not to init, so none escapes by leaving its parent or session.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    TASK.start_here()
    grader_ended, held_by_grader = os.pipe()
    if os.fork() == 0:
        _grade(launch.job, go_ahead)
    os.close(held_by_grader)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        select.select([control, grader_ended], [], [])
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill_descendants()
        remove_tree(launch.job.scratch)
        with suppress(OSError):
            os.write(control, CLEANED_UP)
        # Nothing is left to flush, and the parent is waiting.
        os._exit(0)


def _grade(job: GradingRequest, go_ahead: int) -> NoReturn:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    # What a check prints must not be taken for a report.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    os.set_inheritable(go_ahead, False)

    def send(report: Report) -> None:
        print(report.model_dump_json(), file=reports, flush=True)
        if (report.usage or report.checkpoint) and not os.read(go_ahead, 1):
            os._exit(0)

    try:
        verify: Verifier = pkgutil.resolve_name(VERIFIERS[job.task.kind])
        grade = verify(job, send)
        Evidence(job.evidence, grade.observations).note_dropped(grade.dropped)
        send(Report(grade=grade))
    except PlatformFault as fault:
        send(Report(fault=FaultReport.of(fault)))
    except Exception:
        unexpected = PlatformFault("The grader failed unexpectedly.", traceback.format_exc())
        send(Report(fault=FaultReport.of(unexpected)))
    finally:
        os._exit(0)
