"""The reference solution as a control: what it gets here shows what a zero can be blamed on."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE
from fullpass_formats.benchmarks.harbor_tasks import REFERENCE_SECONDS, Step
from fullpass_formats.files.digests import digests_of
from fullpass_formats.files.trees import read_exact
from grading.cache import key_of
from grading.environments.containers.container import Container, add_file
from grading.environments.containers.harbor import HarborEnvironments
from grading.environments.containers.layers import save_layer
from grading.environments.store import Store
from grading.faults import NeedsRunningProcess
from grading.verifiers.script.submissions import Submission, read_layer_submission
from grading.verifiers.script.trials import Trial, Variant, begin_step, run_trial

_LAYER, _RECORD = "reference.layer.tar.gz", "reference.json"
_LOG = "/logs/agent/oracle.txt"


@dataclass(frozen=True)
class _Record:
    # The verification of its layer in fresh containers, as an upload's would be.
    trial: Trial
    # What solve.sh printed.
    log: str
    needs_running_process: bool = False


_RECORDS = TypeAdapter(_Record)


class _NotKept(Exception):
    """A failure may be the machine's, so a reference that gets nothing is tried again next time."""


@dataclass(frozen=True)
class Reference:
    submission: Submission
    trial: Trial
    log: str
    # False if it was verified earlier, for another submission.
    is_fresh: bool

    @classmethod
    def of(cls, task: HarborEnvironments, store: Store, new_folder: Callable[[], Path]) -> Self:
        """Raises NeedsRunningProcess if it does better where it ran than from its layer."""
        folder, made = new_folder(), False

        def make(entry: Path) -> None:
            nonlocal made
            made, record = True, _solve_and_verify(task, folder / _LAYER, new_folder)
            (folder / _RECORD).write_bytes(_RECORDS.dump_json(record))
            if record.trial.reward < 1 and not record.needs_running_process:
                raise _NotKept
            for name in (_LAYER, _RECORD):
                shutil.copyfile(folder / name, entry / name)

        with suppress(_NotKept):
            folder = store.use(
                key_of("reference", digests_of(read_exact(task.folder)), task.image), make
            )
        record = _RECORDS.validate_json((folder / _RECORD).read_bytes())
        if record.needs_running_process:
            raise NeedsRunningProcess(
                "This task needs a process left running, which no upload can hold."
            )
        return cls(
            read_layer_submission(folder / _LAYER, new_folder()), record.trial, record.log, made
        )

    def verify(self, task: HarborEnvironments, variant: Variant | None = None) -> Trial:
        return run_trial(task, self.submission.apply, variant, set_up=False)


def _solve_and_verify(
    task: HarborEnvironments, layer: Path, new_folder: Callable[[], Path]
) -> _Record:
    with task.start() as containers:
        main = containers[MAIN_SERVICE]
        log = "".join(
            _solve(task, main, step) for step in task.steps if begin_step(task, main, step)
        )
        save_layer(main, layer)
    from_layer = partial(
        run_trial, task, read_layer_submission(layer, new_folder()).apply, set_up=False
    )
    if (trial := from_layer()).reward < 1:
        in_place = run_trial(task, act=partial(_solve, task))
        # The layer gets another try, so that one failure by chance takes no task off a board.
        if in_place.reward > trial.reward and in_place.reward > (trial := from_layer()).reward:
            return _Record(trial, log, needs_running_process=True)
    return _Record(trial, log)


def _solve(task: HarborEnvironments, main: Container, step: Step) -> str:
    main.put_all(step.solution, "/solution")
    with main.putting() as archive:
        add_file(archive, "/solution/solve.sh", (step.solution / "solve.sh").read_bytes(), 0o755)
    task.allow_agent(step)
    # A server that it starts must have somewhere to print after the script has ended.
    solved = main.exec(
        f"/solution/solve.sh > {_LOG} 2>&1; tail -c 20000 {_LOG}",
        step.agent.timeout_sec or REFERENCE_SECONDS,
        variables={"DEBIAN_FRONTEND": "noninteractive", **task.config.solution.env},
        user=step.agent.user,
    )
    return solved.output + (
        f"It passed its limit on {solved.exceeded}.\n" if solved.exceeded else ""
    )
