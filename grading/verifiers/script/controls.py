"""Control runs: what the verifier gives the reference solution, or else the untouched task."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from pydantic import TypeAdapter

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE
from fullpass_formats.benchmarks.harbor_tasks import REFERENCE_SECONDS, Step
from fullpass_formats.files.layers import join_steps
from fullpass_formats.files.trees import digests_of, read_exact
from fullpass_formats.grades.suite_reports import Status
from fullpass_formats.problems import InvalidInput
from grading.cache import key_of
from grading.environments.containers.container import Container, add_file
from grading.environments.containers.harbor import HarborEnvironments
from grading.environments.containers.layers import save_layer
from grading.environments.store import Store
from grading.faults import NeedsRunningProcess, ReferenceFailed, RegistryOutage, SubmissionFault
from grading.sandbox.bubblewrap import Sandbox
from grading.verifiers.script.submissions import Submission, read_layer_submission, verify
from grading.verifiers.script.trials import Trial, Variant, begin_step, run_trial

_LAYER, _RECORD = "reference.layer.tar.gz", "reference.json"
_LOG = "/logs/agent/oracle.txt"
# A script may run the task's own modules, so only these tools' absence says that it did not start.
_NO_PYTEST = re.compile(r"\b(uvx?|pytest): (command )?not found|No module named '?pytest")


@dataclass(frozen=True)
class _Record:
    # The verification of its layer in fresh containers, as an upload's would be.
    trial: Trial
    # What solve.sh printed.
    log: str
    needs_running_process: bool = False


_RECORDS = TypeAdapter(_Record)


@dataclass(frozen=True)
class Reference:
    submission: Submission
    trial: Trial
    log: str
    # False if it was verified earlier, for another submission.
    is_fresh: bool
    # Verifies it again, in the way that the submission is verified.
    verify: Callable[[Variant | None], Trial]


class Controls:
    """Nothing is run until it is asked for, and a reference with a reward is kept for later."""

    def __init__(
        self,
        task: HarborEnvironments,
        has_solution: bool,
        store: Store,
        sandbox: Sandbox,
        in_place: bool = False,
    ) -> None:
        self._task, self._has_solution, self._in_place = task, has_solution, in_place
        self._store, self._new_folder = store, sandbox.new_folder

    @cached_property
    def reference(self) -> Reference | None:
        """Raises NeedsRunningProcess if it does better where it ran than from its layer."""
        if not self._has_solution:
            return None
        task, is_fresh = self._task, False
        if self._in_place:
            with as_our_fault():
                return Reference(
                    Submission({}), _in_place(task), "", True, partial(_in_place, task)
                )

        def succeeds(folder: Path) -> bool:
            nonlocal is_fresh
            is_fresh, record = True, _solve_and_verify(task, folder / _LAYER, self._new_folder)
            (folder / _RECORD).write_bytes(_RECORDS.dump_json(record))
            return bool(record.trial.reward or record.needs_running_process)

        with as_our_fault():
            files = digests_of(read_exact(task.folder))
            names = [step.name for step in task.config.steps]
            folder = self._store.use_success(
                key_of("reference", files, task.image, *names), succeeds
            )
        record = _RECORDS.validate_json((folder / _RECORD).read_bytes())
        if record.needs_running_process:
            message = "This task needs a process left running, which no upload can hold."
            raise NeedsRunningProcess(message)
        with as_our_fault():
            submission = read_layer_submission(task, folder / _LAYER, self._new_folder)
        return Reference(
            submission, record.trial, record.log, is_fresh, partial(verify, task, submission)
        )

    @property
    def control(self) -> Reference | None:
        """The reference, unless it is a placeholder that changes nothing."""
        found = self.reference
        has_changes = found and (found.submission.changes or found.submission.others)
        return found if has_changes or self._in_place else None

    def require_fair(self, trial: Trial) -> None:
        """Raise a fault of ours unless right work would have done better than `trial` just now."""
        self.require_downloads(trial)
        if reference := self.control:
            now, traffic = reference.trial, trial.traffic
            # A registry's own errors are hidden from the proxy, inside TLS.
            if not reference.is_fresh and (traffic.asked - traffic.refused or not trial.rewards):
                with as_our_fault():
                    now = reference.verify(None)
            lacked_hosts = now.traffic.refused and now.reward <= trial.reward
            fails_too = not now.reward and _failures(trial) <= _failures(now)
            if lacked_hosts or fails_too or now.reward <= trial.reward < reference.trial.reward:
                raise _does_not_work(now, "reference solution")
        elif _has_not_judged(trial) and _has_not_judged(self._untouched):
            raise _does_not_work(self._untouched, "untouched task")

    @cached_property
    def _untouched(self) -> Trial:
        return verify(self._task, Submission({}))

    def require_downloads(self, trial: Trial) -> None:
        """Only the hosts that the verifier itself needs count, so no submission can buy a retry."""
        if not (failed := trial.traffic.failed):
            return
        if self.reference and self.reference.trial.reward == 1:
            needed = self.reference.trial.traffic.asked - self.reference.trial.traffic.failed
        else:
            needed = (self.reference.trial if self.reference else self._untouched).traffic.asked
        if hosts := failed & needed:
            raise RegistryOutage("The verifier could not download its tools.", _listed(hosts))


@contextmanager
def as_our_fault() -> Iterator[None]:
    """What goes wrong with the reference is never the submission's failure."""
    try:
        yield
    except (SubmissionFault, InvalidInput) as error:
        raise ReferenceFailed("The task's reference solution cannot be run.", str(error)) from None


def _failures(trial: Trial) -> set[str]:
    return {test.name for test in trial.tests if test.status != Status.PASSED}


def _has_not_judged(trial: Trial) -> bool:
    """A submission can imitate each of these signs, so the untouched task must show one too."""
    lacked_tools = trial.traffic.refused or _NO_PYTEST.search(trial.output)
    return not (trial.tests or trial.reward) and bool(lacked_tools or not trial.rewards)


def _does_not_work(control: Trial, subject: str) -> ReferenceFailed:
    detail = control.output[-4000:]
    if refused := control.traffic.refused:
        detail = f"It was refused {_listed(refused)}. See FULLPASS_CONTAINER_HOSTS.\n{detail}"
    return ReferenceFailed(
        f"The task's verifier does not work here, even on the {subject}.", detail
    )


def _listed(hosts: frozenset[str]) -> str:
    return ", ".join(sorted(hosts)[:10])


def _solve_and_verify(
    task: HarborEnvironments, layer: Path, new_folder: Callable[[], Path]
) -> _Record:
    with task.start() as containers:
        main, log, layers = containers[MAIN_SERVICE], "", list[Path]()
        for step in task.steps:
            if is_begun := begin_step(task, main, step):
                log += _solve(task, main, step)
            if is_begun or not layers:
                layers.append(new_folder() / _LAYER)
                save_layer(main, layers[-1])
            if not is_begun:
                break
    join_steps(layers, layer)
    from_layer = partial(verify, task, read_layer_submission(task, layer, new_folder))
    if (trial := from_layer()).reward < 1:
        in_place = _in_place(task)
        # The layer gets another try, so that one failure by chance takes no task off a board.
        if in_place.reward > trial.reward and in_place.reward > (trial := from_layer()).reward:
            return _Record(trial, log, needs_running_process=True)
    return _Record(trial, log)


def _in_place(task: HarborEnvironments, variant: Variant | None = None) -> Trial:
    """Verify the reference in the containers that it ran in."""
    return run_trial(task, variant=variant, act=partial(_solve, task))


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
