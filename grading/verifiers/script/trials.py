"""Run a Harbor task's steps and verifiers in its containers, as Harbor would."""

import json
import math
import posixpath
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, Artifact
from fullpass_formats.benchmarks.harbor_tasks import Step
from fullpass_formats.grades.suite_reports import CaseResult, read_report
from fullpass_formats.limits import DEFAULT_LIMITS, MIB
from fullpass_formats.problems import InvalidInput
from grading.environments.containers.container import ROOT, Container, add_file
from grading.environments.containers.harbor import HarborEnvironments
from grading.environments.containers.network import Traffic
from grading.environments.containers.services import is_healthy
from grading.environments.containers.stillness import held_still
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Exceeded

TESTS = "/tests"
_OUTPUT = "test-stdout.txt"
_MOST_LOG_BYTES = 256 * MIB
_MOST_TESTS = 20_000
_SETUP_SECONDS = 1800


@dataclass(frozen=True)
class Variant:
    """How a run of the verifier differs from the task's own."""

    # Gives other contents for a file below /tests, or None to leave it as it is.
    rewrite: Callable[[str, bytes], bytes | None] = lambda path, content: None
    # The name of the files that the rewritten verifier puts its reward in.
    reward_name: str = "reward"
    # Called in the verifier's container once the verifier has ended.
    inspect: Callable[[Container], object] = lambda container: None
    # How many times the task's limit on time the verifier gets.
    time_factor: float = 1


@dataclass(frozen=True)
class StepResult:
    name: str
    # Empty if none was written.
    rewards: Mapping[str, float] = field(default_factory=dict)
    tests: Sequence[CaseResult] = ()
    output: str = ""
    exceeded: Exceeded | None = None
    traffic: Traffic = field(default_factory=Traffic)
    # What stood in the usual reward file, where the verifier was made to write to another.
    stray_rewards: Mapping[str, float] = field(default_factory=dict)
    # Whether that file held no reward, as it does for a moment whenever it is written again.
    is_stray_unreadable: bool = False


@dataclass(frozen=True)
class Trial:
    """One verification of a submission: the results of the steps that count."""

    steps: Sequence[StepResult]

    @property
    def rewards(self) -> dict[str, float]:
        names = dict.fromkeys(name for step in self.steps for name in step.rewards)
        return {name: fmean(step.rewards.get(name, 0) for step in self.steps) for name in names}

    @property
    def reward(self) -> float:
        return share_of(self.rewards)

    @property
    def tests(self) -> list[CaseResult]:
        return [
            replace(test, group=" ".join(filter(None, (step.name, test.group))))
            for step in self.steps
            for test in step.tests
        ]

    @property
    def output(self) -> str:
        return "\n".join(
            f"Step {step.name}:\n{step.output}" if step.name else step.output for step in self.steps
        )

    @property
    def exceeded(self) -> Exceeded | None:
        return next((step.exceeded for step in self.steps if step.exceeded), None)

    @property
    def traffic(self) -> Traffic:
        return sum((step.traffic for step in self.steps), Traffic())


def share_of(rewards: Mapping[str, float]) -> float:
    """From 0 to 1. Among several, the one named "reward" decides, and otherwise their mean."""
    counted = [rewards["reward"]] if "reward" in rewards else list(rewards.values()) or [0]
    return fmean(min(1, max(0, reward)) for reward in counted)


def run_trial(
    task: HarborEnvironments,
    states: Sequence[Callable[[Container], object]] = (lambda main: None,),
    variant: Variant | None = None,
    *,
    act: Callable[[Container, Step], object] = lambda main, step: None,
    set_up: bool = True,
) -> Trial:
    """Verify each step in fresh containers that the next of `states` has been applied to.

    The last state serves every step that is left. `act` is called before each step's verifier.
    A layer already holds what the steps' own setups did, so with one they are not `set_up` again.
    """
    results: list[StepResult] = []
    with ExitStack() as stack:
        for at, step in enumerate(task.steps):
            if has_state := at < len(states):
                stack.close()
                containers = stack.enter_context(task.start())
                (prepare := states[at])(main := containers[MAIN_SERVICE])
            # A health check is about the state before its step, and this is the state after it.
            was_begun = has_state and len(states) > 1
            if not begin_step(task, main, step, set_up=set_up) and not was_begun:
                results.append(StepResult(step.name, output="The step's setup failed."))
                break
            if set_up and (step.folder / "workdir").is_dir() and step.name:
                # The step's own files must not take the place of the submission's.
                prepare(main)
            act(main, step)
            results.append(verify_step(task, containers, step, variant or Variant()))
            # A variant may be meant to fail, and must reach every step all the same.
            if not (variant or _may_go_on(step, results[-1].rewards)):
                break
    return Trial(results[-1:] if task.config.multi_step_reward_strategy == "final" else results)


def begin_step(task: HarborEnvironments, main: Container, step: Step, set_up: bool = True) -> bool:
    """Ready a container for a step's agent. False if the step's setup or health check fails."""
    if step is not task.steps[0]:
        main.delete([TESTS, "/solution", f"{main.logs}/"])
    if set_up and step.name and (files := step.folder / "workdir").is_dir():
        main.put_all(files)
        has_setup = (files / "setup.sh").exists()
        if has_setup and not main.exec("bash setup.sh", _SETUP_SECONDS, user=step.agent.user).ok:
            return False
    return not step.healthcheck or is_healthy(main, step.healthcheck)


def _may_go_on(step: Step, rewards: Mapping[str, float]) -> bool:
    least = {"reward": step.min_reward} if isinstance(step.min_reward, float) else step.min_reward
    met = (rewards.get(name, -math.inf) >= value for name, value in (least or {}).items())
    return bool(rewards) and all(met)


def verify_step(
    task: HarborEnvironments, containers: Mapping[str, Container], step: Step, variant: Variant
) -> StepResult:
    config = step.verifier
    with _verifiers_containers(task, containers, step) as running:
        container = running[MAIN_SERVICE]
        _put_tests(task, container, step, variant)
        task.allow_verifier(step)
        line = f"rm -f {container.logs}/reward.*; {TESTS}/test.sh > {container.logs}/{_OUTPUT} 2>&1"
        seconds = config.timeout_sec * variant.time_factor
        ended = container.exec(line, seconds, variables=config.env, user=config.user)
        with held_still(*running.values()):
            traffic, found = task.traffic(), container.get(container.logs, _MOST_LOG_BYTES)
        if not ended.exceeded:
            variant.inspect(container)
    logs = {posixpath.relpath(path, container.logs): file for path, file in found.items()}
    output = ended.output + (_end_of(logs[_OUTPUT]) if _OUTPUT in logs else "")
    if ended.exceeded:
        return StepResult(step.name, output=output, exceeded=ended.exceeded, traffic=traffic)
    rewards, usual = _rewards(logs, variant.reward_name), _rewards(logs, "reward")
    result = StepResult(step.name, rewards or usual, _tests(logs), output, None, traffic)
    if variant.reward_name == "reward" or logs.keys().isdisjoint(("reward.json", "reward.txt")):
        return result
    return replace(result, stray_rewards=usual, is_stray_unreadable=not usual)


@contextmanager
def _verifiers_containers(
    task: HarborEnvironments, containers: Mapping[str, Container], step: Step
) -> Iterator[Mapping[str, Container]]:
    if not step.verifier.is_separate:
        yield containers
        return
    for hook in step.verifier.collect:
        containers[hook.service].exec(hook.command, hook.timeout_sec, user=hook.user)
    with task.start_verifier(step) as separate:
        with separate[MAIN_SERVICE].putting() as archive, held_still(*containers.values()):
            for artifact in (Artifact(source="/logs/artifacts"), *step.artifacts):
                _copy(artifact, containers[artifact.service], archive)
        yield separate


def _copy(artifact: Artifact, container: Container, target: tarfile.TarFile) -> None:
    folder = posixpath.dirname(container.path_of(artifact.source))
    with container.getting(artifact.source) as archive:
        for member in archive or ():
            parts = member.name.split("/")
            if any(fnmatch(part, skip) for part in parts for skip in artifact.exclude):
                continue
            content = archive.extractfile(member) if archive and member.isreg() else None
            member.name, member.pax_headers = posixpath.join(folder, member.name).lstrip("/"), {}
            if member.islnk():
                member.linkname = posixpath.join(folder, member.linkname).lstrip("/")
            target.addfile(member, content)


def _put_tests(
    task: HarborEnvironments, container: Container, step: Step, variant: Variant
) -> None:
    files = task.tests_of(step)
    if is_bundled := task.has_bundled_tests(step):
        container.exec(f"chmod +x {TESTS}/test.sh", _SETUP_SECONDS, user=ROOT)
    else:
        container.put({f"{TESTS}/{path}": file for path, file in files.items()}, for_all=True)
    with container.putting() as archive:
        for path, file in files.items():
            if file.is_symlink() or not file.is_file() or file.stat().st_size > 4 * MIB:
                continue
            content = variant.rewrite(path, file.read_bytes())
            if content is None and path == "test.sh" and not is_bundled:
                content = file.read_bytes()
            if content is not None:
                add_file(archive, f"{TESTS}/{path}", content, 0o755)


def _end_of(file: Path) -> str:
    with file.open("rb") as content:
        content.seek(max(0, file.stat().st_size - KEPT_OUTPUT_BYTES // 2))
        return content.read().decode(errors="replace")


def _rewards(logs: Mapping[str, Path], name: str) -> dict[str, float]:
    """Empty unless the file holds nothing but finite numbers."""
    with suppress(KeyError, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        if file := logs.get(f"{name}.json"):
            rewards = {key[:200]: float(value) for key, value in json.loads(_end_of(file)).items()}
        else:
            rewards = {"reward": float(_end_of(logs[f"{name}.txt"]))}
        if all(map(math.isfinite, rewards.values())):
            return rewards
    return {}


def _tests(logs: Mapping[str, Path]) -> list[CaseResult]:
    """Those of every CTRF report, or else of every JUnit report."""
    for ending in (".json", ".xml"):
        tests: list[CaseResult] = []
        for name, file in sorted(logs.items()):
            if name.endswith(ending) and file.stat().st_size <= DEFAULT_LIMITS.json_bytes:
                # A verifier may leave any other JSON or XML beside its reports.
                with suppress(InvalidInput):
                    tests += read_report(file.read_bytes(), name)
        if 0 < len(tests) <= _MOST_TESTS:
            return tests
    return []
