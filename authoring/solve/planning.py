"""The runs that one call asks for. Whatever can be refused is, before any model is paid."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from authoring.open_tasks import OpenBenchmark
from authoring.solve.agent import Agent, SolveOptions, make_agent
from authoring.solve.harnesses import COMMAND
from authoring.solve.output import NOTES, UNSTATED, Output
from authoring.solve.pairing.fitting import Fitter, version_of
from authoring.solve.turns import Terms
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.run_layout import MANIFEST
from fullpass_formats.runs.run_settings import RunSettings
from fullpass_formats.schemas import validated
from grading.sandbox.scratch import scratch_folder


@dataclass(frozen=True)
class Study:
    harnesses: Sequence[str]
    models: Sequence[str]
    repeats: int
    out: Path
    terms: Terms


@dataclass(frozen=True)
class RunToSolve:
    agent: Agent
    output: Output
    # Empty where the call makes one run.
    label: str


def plan_runs(
    study: Study,
    benchmark: OpenBenchmark,
    source: Path,
    asked: SolveOptions,
    say: Callable[[str], None],
) -> list[RunToSolve]:
    """`source` is the benchmark's folder or archive, as the user named it."""
    cases = benchmark.tasks[0].folder.parent
    # A task's folder may be a link to somewhere else.
    private = [source, cases, *(task.folder for task in benchmark.tasks), study.out]
    # A repository's history holds the commit that solves its task.
    private += {task.repository_folder for task in benchmark.tasks if task.repository}
    # Other tasks are worked on beside this folder, so what lies above it holds them too.
    with scratch_folder() as scratch:
        private.append(scratch)
    several = len(study.harnesses) * len(study.models) * study.repeats > 1
    if several and (study.out / NOTES).exists():
        message = "This holds a single run, so it cannot hold several. Use a new folder."
        raise InvalidInput.because("other_run", message, str(study.out))
    runs, fitter = [], Fitter(asked, say)
    for kind in study.harnesses:
        agents = [make_agent(kind, model, asked, private, say) for model in study.models]
        version, setup = _identity(agents[0], asked)
        setup |= {
            "benchmark": benchmark.name,
            "effort_option": asked.effort or UNSTATED,
            "context_tokens": str(asked.context_tokens or UNSTATED),
        }
        for agent in map(fitter.fit, agents):
            tags = {"model": agent.model, "harness": agent.name, "harness_version": version}
            validated(Manifest, tags, MANIFEST)
            for repeat in range(1, study.repeats + 1):
                label = f"{_slug(agent.model)}--{_slug(agent.name)}--{repeat}" if several else ""
                stated = RunSettings(agent.effort, agent.mode)
                output = Output(
                    study.out / label, tags, stated, setup, benchmark.version, study.terms
                )
                runs.append(RunToSolve(agent, output, label))
    if len({run.label for run in runs}) < len(runs):
        message = "Two of these models or harnesses would share a folder. Run them separately."
        raise InvalidInput.because("other_run", message)
    return runs


def _identity(agent: Agent, asked: SolveOptions) -> tuple[str, dict[str, str]]:
    """The harness's version, and what else tells it from another."""
    if agent.kind == COMMAND:
        # The command may hold a key, so only its digest is kept.
        digest = hashlib.sha256(asked.command.encode()).hexdigest()[:8]
        return asked.harness_version or "unversioned", {"command_digest": digest}
    return version_of(agent), {}


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:80]
