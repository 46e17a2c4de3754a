"""Attempt every unfinished task of every run, several at once."""

import socket
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from authoring.open_tasks import OpenBenchmark
from authoring.progress import Progress
from authoring.solve.planning import RunToSolve
from authoring.solve.turns import KeptTurn, can_never_be_graded, take_turns
from authoring.solve.workspace import NoAttempt
from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.benchmarks.tasks import Caps, Task
from fullpass_formats.problems import InvalidInput
from grading.faults import PlatformFault
from grading.local.batch import Batch
from grading.options import GradingOptions
from grading.sandbox.proxy import address_of

# After so many in a row, a wrong key is likelier than bad luck, and each costs minutes of retries.
_FAILURES_TO_GIVE_UP = 3
_CONNECT_SECONDS = 15


def unfinished(
    runs: Sequence[RunToSolve], benchmark: OpenBenchmark
) -> list[tuple[RunToSolve, Task]]:
    """Task by task, so that the runs of a study meet a provider under like conditions."""
    return [
        (run, task)
        for task in benchmark.tasks
        for run in runs
        if not run.output.is_finished(task.id)
    ]


def solve(
    runs: Sequence[RunToSolve],
    benchmark: OpenBenchmark,
    jobs: int,
    options: GradingOptions,
    progress: Progress,
    again: bool = False,
) -> None:
    """With `again`, finished tasks are run too, unless this call carries on such a one."""
    task_ids = [task.id for task in benchmark.tasks]
    again = again and not any(run.output.is_redoing(task_ids) for run in runs)
    busy = runs if again else [run for run, _ in unfinished(runs, benchmark)]
    for address in {address_of(run.agent.provider.url) for run in busy if run.agent.provider}:
        _require_listening(*address)
    for run in runs:
        run.output.open()
        if again:
            run.output.redo(task_ids)
    batch = Batch(options, jobs, progress.say)
    _leave_out_ungradable(runs, benchmark, batch, progress)
    work = unfinished(runs, benchmark)
    total = len(runs) * len(benchmark.tasks)
    solver = _Solver(benchmark.caps, batch, progress)
    with progress.counting(total - len(work), total), ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(solver.solve, *each) for each in work]):
                future.result()
        finally:
            solver.stopping.set()


def _leave_out_ungradable(
    runs: Sequence[RunToSolve], benchmark: OpenBenchmark, batch: Batch, progress: Progress
) -> None:
    def leave_out(task: Task) -> None:
        outputs = [run.output for run in runs if not run.output.is_finished(task.id)]
        if outputs and _is_ungradable(task, batch):
            for output in outputs:
                output.leave_unattempted(task.id)
            progress.say(
                f"{task.id}: No agent is started on it. It has several steps and needs a process "
                "left running, so it counts in no score."
            )

    batch.map(leave_out, [task for task in benchmark.tasks if task.harbor])


def _is_ungradable(task: Task, batch: Batch) -> bool:
    """Not if its tests are absent or cannot run here, since another machine may grade the run."""
    try:
        whole = read_task(task.folder)
        return can_never_be_graded(whole, lambda app, to, _: batch.grade(whole, app, to))
    except (InvalidInput, PlatformFault):
        return False


def _require_listening(host: str, port: int) -> None:
    """A harness would find this out too, but only after minutes of retries."""
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        message = f"The model's API at {host}:{port} cannot be reached ({error}). Nothing was run."
        raise InvalidInput.because("unreachable", message) from None


class _Solver:
    def __init__(self, caps: Caps, batch: Batch, progress: Progress) -> None:
        self.stopping = batch.stopping
        self._caps, self._batch, self._progress = caps, batch, progress
        self._failures: Counter[str] = Counter()

    def solve(self, run: RunToSolve, task: Task) -> None:
        if self.stopping.is_set():
            return
        name = f"{run.label} {task.id}".strip()
        if self._failures[run.label] >= _FAILURES_TO_GIVE_UP:
            self._progress.advance(f"{name}: not started, as the tasks before it failed.")
            return
        try:
            turns = take_turns(
                run.agent,
                task,
                self._caps,
                run.output.turns_of(task.id),
                run.output.terms,
                grade=lambda app, evidence, _: self._batch.grade(task, app, evidence),
                should_stop=self.stopping.is_set,
            )
        except NoAttempt as reason:
            self._failures[run.label] += 1
            self._progress.advance(f"{name}: not counted as an attempt. {reason}")
        except PlatformFault as fault:
            self._failures[run.label] += 1
            self._progress.advance(f"{name}: not finished, and any turns so far are kept. {fault}")
        else:
            self._failures[run.label] = 0
            run.output.finish(task.id, turns)
            self._progress.advance(f"{name}: {' Follow-up: '.join(map(_in_words, turns))}")


def _in_words(turn: KeptTurn) -> str:
    done, grade = turn.attempt, turn.grade
    calls = f", {done.calls} call{'s' * (done.calls > 1)} to the model" if done.calls else ""
    passed = f", {grade.tally.n_pass} of {len(grade.criteria)} criteria pass" if grade else ""
    served = [f"Served by {' and '.join(done.served_models)}."] if done.served_models else []
    return " ".join([f"{done.seconds:.1f} s{calls}{passed}.", *served, *done.notes])
