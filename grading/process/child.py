"""The process that `grade_task` starts: it forks a grader and cleans up after it.

It runs nothing that can hang, so it is always free to notice that its standard input has closed,
as happens however the parent ends.
"""

import ctypes
import gc
import os
import select
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from fullpass_formats.benchmarks.tasks import Kind
from fullpass_formats.grades.results import TaskGrade
from grading.faults import PlatformFault
from grading.process.protocol import FaultReport, Job, Report
from grading.process.stage_clock import Send
from grading.sandbox.processes import kill_descendants
from grading.sandbox.scratch import remove_tree

_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    # Orphans come to us and not to init, so none escapes by leaving its parent or session.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    grader_ended, held_by_grader = os.pipe()
    if os.fork() == 0:
        _grade(job)
    os.close(held_by_grader)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        select.select([sys.stdin.fileno(), grader_ended], [], [])
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill_descendants()
        remove_tree(job.scratch)
    # Nothing is left to flush, and the parent is waiting.
    os._exit(0)


def _grade(job: Job) -> NoReturn:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    # What a check prints must not be taken for a report.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    os.set_inheritable(job.go_ahead, False)

    def send(report: Report) -> None:
        print(report.model_dump_json(), file=reports, flush=True)
        if (report.usage or report.checkpoint) and not os.read(job.go_ahead, 1):
            os._exit(0)

    try:
        send(Report(grade=_run_grader(job, send)))
    except PlatformFault as fault:
        send(Report(fault=FaultReport.of(fault)))
    except Exception:
        unexpected = PlatformFault("The grader failed unexpectedly.", traceback.format_exc())
        send(Report(fault=FaultReport.of(unexpected)))
    finally:
        os._exit(0)


def _run_grader(job: Job, send: Send) -> TaskGrade:
    """Each kind imports only its own grader, so a task with tests loads no browser code."""
    if job.task.kind is Kind.SUITE:
        with _importing():
            from grading.suites.grader import grade_suite
        return grade_suite(job, send)
    with _importing():
        from grading.patches.browser_apps import with_folders
        from grading.stages import run_stages
    ready = with_folders(job)
    return ready if isinstance(ready, TaskGrade) else run_stages(ready, send)


@contextmanager
def _importing() -> Iterator[None]:
    # Every task pays for these imports. They make no garbage, and httpx does without its command
    # line, which would bring in two more libraries.
    gc.disable()
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    yield
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    main()
