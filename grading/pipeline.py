"""Grade one task, in a child process that cannot outlive the call."""

import os
import selectors
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from fullpass_formats.benchmarks.harbor_tasks import REFERENCE_SECONDS, steps_of
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade, Usage
from grading.doctor import require_sandbox
from grading.faults import (
    BrowserFailed,
    JudgeNotConfigured,
    NodeUnavailable,
    PlatformFault,
    SandboxUnavailable,
    Stopped,
    TaskDeadline,
)
from grading.options import GradingOptions
from grading.process.launcher import CORES, CpuSlot, child_process, last_words
from grading.protocol import GradingRequest, Report
from grading.sandbox.bubblewrap import is_system
from grading.sandbox.scratch import scratch_folder
from grading.sandbox.soundness import require_room

_POLL_SECONDS = 0.5
_MOST_TEST_RUNS = 8


@dataclass
class Listener:
    on_stage: Callable[[str], None] | None = None
    on_usage: Callable[[str, Usage], None] | None = None
    on_checkpoint: Callable[[], None] | None = None
    on_answer: Callable[[bool], None] | None = None
    on_progress: Callable[[str], None] | None = None
    # The final verdicts, once they are known. They are kept even if a later stage fails.
    scored: TaskGrade | None = None

    def hear(self, report: Report) -> None:
        self.scored = report.scored or self.scored
        if report.stage and self.on_stage:
            self.on_stage(report.stage)
        if report.progress and self.on_progress:
            self.on_progress(report.progress)
        if report.usage:
            if self.scored:
                self.scored.add_usage(*report.usage)
            if self.on_usage:
                self.on_usage(*report.usage)
        if report.accepted is not None:
            if self.scored:
                self.scored.add_answer(report.accepted)
            if self.on_answer:
                self.on_answer(report.accepted)
        if report.checkpoint and self.on_checkpoint:
            self.on_checkpoint()


def grade_task(
    task: Task,
    app: Path,
    evidence: Path,
    options: GradingOptions,
    on_stage: Callable[[str], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    on_usage: Callable[[str, Usage], None] | None = None,
    on_checkpoint: Callable[[], None] | None = None,
    on_answer: Callable[[bool], None] | None = None,
    on_progress: Callable[[str], None] | None = None,
    in_place: Path | None = None,
) -> TaskGrade:
    """Grade a submission, writing the observations' files into `evidence`.

    `app` is a folder with the finished project, or a patch file against the starting project.
    `task.starting_app` grades the untouched project, even where that is in a repository.
    A container task also takes a layer, and a Harbor task its `solution_folder`.

    A submission's fault gives a grade of zero. Ours raises a PlatformFault. `should_stop` is asked
    twice a second, and raises Stopped when true. Every callback runs in the calling thread.

    `on_usage` hears of each model call, and may raise BudgetSpent. `on_checkpoint` is called when
    a paid stage has been written into `evidence`; restore that folder to resume from there. Grading
    waits for both. `on_answer` hears of each final answer of a model, and whether it was accepted.
    `on_progress` hears each step of building an image. `in_place` is for Fullpass's own use.

    Calls from several threads take turns at the cores, and hold none while a model answers.
    """
    listener = Listener(on_stage, on_usage, on_checkpoint, on_answer, on_progress)
    return _grade_in_child(task, app, evidence, options, listener, should_stop, in_place)


def _grade_in_child(
    task: Task,
    app: Path,
    evidence: Path,
    options: GradingOptions,
    listener: Listener,
    should_stop: Callable[[], bool] | None,
    in_place: Path | None,
) -> TaskGrade:
    require_judge(task, options)
    if options.sandbox and is_system(task.folder.resolve()):
        raise SandboxUnavailable("The benchmark is in a system folder, which builds can read.")
    is_own = app in (task.starting_app, task.solution_folder)
    if not app.exists() and not is_own:
        raise PlatformFault("The grader could not find the app's files.", f"There is no {app}.")
    with (
        CpuSlot(CORES, should_stop) as core,
        scratch_folder() as scratch,
        tempfile.TemporaryFile() as errors,
    ):
        job = GradingRequest(
            task=replace(task, folder=task.folder.resolve(), labels=dict(task.labels)),
            app=task.folder.resolve() / app.name if is_own else app.resolve(),
            evidence=evidence.resolve(),
            scratch=scratch,
            options=options,
            seconds=_seconds_for(task, options),
            in_place=in_place and in_place.resolve(),
        )
        with child_process(job, errors) as child:
            try:
                for report in _reports(child.reports, job, should_stop):
                    if report.grade:
                        return report.grade
                    if report.fault:
                        raise _explained(report.fault.exception(), options)
                    if report.asking:
                        core.give_back()
                    listener.hear(report)
                    if report.usage or report.checkpoint:
                        core.take()
                        # A child that has died is noticed when its reports end.
                        with suppress(BrokenPipeError):
                            child.go_ahead.write(b".")
            except PlatformFault:
                if listener.scored is None:
                    raise
        if listener.scored:
            return listener.scored
        raise PlatformFault("The grader's process died.", last_words(errors))


def _seconds_for(task: Task, options: GradingOptions) -> float:
    """A task's tests have a limit of their own, and may be run several times."""
    if config := task.harbor:
        steps = steps_of(task.folder, config)
        solving = sum(step.agent.timeout_sec or REFERENCE_SECONDS for step in steps)
        testing = sum(step.verifier.timeout_sec for step in steps)
        building = config.environment.build_timeout_sec
        return options.task_seconds + building + 2 * solving + _MOST_TEST_RUNS * testing
    return options.task_seconds + (_MOST_TEST_RUNS * task.tests.seconds if task.tests else 0)


def _explained(fault: PlatformFault, options: GradingOptions) -> PlatformFault:
    """A broken sandbox shows as a program that does not start, so it is probed only then."""
    if isinstance(fault, BrowserFailed | NodeUnavailable | SandboxUnavailable):
        require_sandbox(options)
    return fault


def require_judge(task: Task, options: GradingOptions) -> None:
    if options.judging or task.tests:
        return
    if not options.use_checks:
        raise JudgeNotConfigured("Checks are switched off, and no model judge is configured.")
    total = len(task.criteria)
    if waiting := len(set(range(1, total + 1)) - task.checked):
        verbs = "has no check and waits" if waiting == 1 else "have no check and wait"
        raise JudgeNotConfigured(
            f"{waiting} of the {total} criteria of task {task.id} {verbs} for a model judge. "
            "None is configured."
        )


def _reports(
    output: IO[bytes],
    job: GradingRequest,
    should_stop: Callable[[], bool] | None,
) -> Iterator[Report]:
    seconds = job.seconds
    deadline = time.monotonic() + seconds
    unfinished = b""
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            if should_stop and should_stop():
                raise Stopped
            has_output = selector.select(_POLL_SECONDS)
            # The child removes the scratch folder as it ends, so its parent folder is asked.
            require_room(job.scratch.parent)
            if has_output:
                if not (chunk := os.read(output.fileno(), 2**20)):
                    return
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from map(Report.model_validate_json, lines)
    raise TaskDeadline(f"Grading did not finish within {seconds:g} seconds.")
