"""Turn a Harbor job's folder into run folders: one for each agent, model and repeat."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from authoring.harbor.names import slug, task_name
from authoring.harbor.output import new_folder
from authoring.harbor.trials import TIMED_OUT, TrialAttempt, TrialFolder, read_attempt, read_trial
from authoring.modes import AGENTIC, AGENTIC_IN_HARBOR
from authoring.open_tasks import OpenBenchmark
from fullpass_formats.files.trees import write_tree
from fullpass_formats.importers.formats.harbor_trials import (
    EXPORTED_PREFIX,
    TRIAL_FILE,
    TrialResult,
    with_cache_apart,
)
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_layout import LOGS, MANIFEST

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class CollectedRun:
    folder: Path
    # If the run has no task, its folder is not written.
    tasks: list[str]
    missing: list[str]


@dataclass(frozen=True)
class Collection:
    runs: list[CollectedRun]
    # The trials that do not count as the agent's attempt, each with the cause.
    left_out: list[Problem]
    warnings: list[Problem]


def collect_runs(job: Path, benchmark: OpenBenchmark, out: Path) -> Collection:
    ids = {task_name(task.id): task.id for task in benchmark.tasks}
    left_out, warnings = ProblemList(), ProblemList()
    agents: dict[tuple[str, str, str], list[TrialFolder]] = defaultdict(list)
    for trial in _read_trials(job, ids, left_out, warnings):
        agents[trial.result.agent_info.name, _model(trial.result), trial.setup].append(trial)
    planned: dict[str, dict[str, TrialAttempt]] = {}
    for (harness, model, _), trials in sorted(agents.items()):
        stem = "--".join(filter(None, (slug(harness), slug(model)))) or "run"
        number = 1
        for attempts in _repeats(trials, ids, left_out, warnings):
            while f"{stem}--{number}" in planned:
                number += 1
            planned[f"{stem}--{number}"] = attempts
    if not any(planned.values()):
        message = "No trial of a task from `fullpass harbor export` has an attempt to collect."
        raise InvalidInput([*left_out.listed(), Problem("no_tasks", message, str(job))])
    runs = []
    with new_folder(out) as draft:
        for name, attempts in planned.items():
            place = name if len(planned) > 1 else ""
            if attempts:
                _write_run(attempts, draft / place, warnings)
            missing = [task_id for task_id in ids.values() if task_id not in attempts]
            runs.append(CollectedRun(out / place, list(attempts), missing))
    return Collection(runs, left_out.listed(), warnings.listed())


def _read_trials(
    job: Path, ids: dict[str, str], left_out: ProblemList, warnings: ProblemList
) -> list[TrialFolder]:
    folders = sorted(
        {file.parent for name in (TRIAL_FILE, "config.json") for file in job.glob(f"*/{name}")}
    )
    if not folders:
        message = "There are no trials here. Give the folder of one job, such as jobs/<name>."
        raise InvalidInput.because("not_found", message, str(job))
    trials, problems = [], ProblemList()
    for folder in folders:
        with left_out.collecting():
            trial = read_trial(folder)
            if (name := trial.result.task_name) in ids:
                trials.append(trial)
            elif name.startswith(EXPORTED_PREFIX):
                message = f'The benchmark has no task "{name}". Give the one that was exported.'
                problems.add("unknown_task", message, folder.name)
            else:
                message = f'This was skipped, since Fullpass did not export "{name}".'
                warnings.add("unknown_task", message, folder.name)
    problems.refuse_if_any()
    return sorted(trials, key=lambda trial: trial.result.started_at or _NEVER)


def _repeats(
    trials: Sequence[TrialFolder], ids: dict[str, str], left_out: ProblemList, warnings: ProblemList
) -> Iterator[dict[str, TrialAttempt]]:
    """Run n holds each task's nth valid attempt, so only the last runs can lack tasks."""
    by_task: dict[str, list[TrialAttempt]] = defaultdict(list)
    tried: dict[str, int] = defaultdict(int)
    for trial in trials:
        task_id = ids[trial.result.task_name]
        tried[task_id] += 1
        with left_out.collecting():
            attempt = read_attempt(trial)
            by_task[task_id].append(attempt)
            warnings.extend(attempt.warnings)
    for repeat in range(max(tried.values())):
        yield {id: found[repeat] for id, found in sorted(by_task.items()) if repeat < len(found)}


def _model(result: TrialResult) -> str:
    return result.agent_info.model_info.name or result.config.agent.model_name


def _write_run(attempts: dict[str, TrialAttempt], folder: Path, warnings: ProblemList) -> None:
    for task_id, attempt in attempts.items():
        write_tree(attempt.app, folder / task_id)
        if attempt.log:
            (folder / LOGS).mkdir(exist_ok=True)
            shutil.copyfile(attempt.log, folder / LOGS / f"{task_id}.json")
    results = {task_id: attempt.trial.result for task_id, attempt in attempts.items()}
    first = next(iter(attempts.values())).trial
    versions = sorted({result.agent_info.version for result in results.values()} - {"", "unknown"})
    if len(versions) > 1:
        message = f"The harness changed version during the job, so a run names {len(versions)}."
        warnings.add("several_versions", message, first.result.agent_info.name)
    manifest = {
        "format": 1,
        "model": _model(first.result),
        "harness": first.result.agent_info.name,
        "harness_version": ", ".join(versions),
        "settings": _settings(first),
        "effort": _efforts(results),
        # Harbor timed these out. Their logs end before the cap, so cannot show that.
        "stopped": [
            id for id, r in results.items() if r.exception_info.exception_type == TIMED_OUT
        ],
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _settings(trial: TrialFolder) -> dict[str, str]:
    settings = {"effort": trial.reasoning_effort} if trial.reasoning_effort else {}
    if trial.result.agent_info.name in AGENTIC_IN_HARBOR:
        settings["mode"] = AGENTIC
    return settings


def _efforts(results: dict[str, TrialResult]) -> dict[str, dict[str, Any]]:
    spent = with_cache_apart([result.usage for result in results.values()])
    efforts = zip(results, (each.effort for each in spent), strict=True)
    return {task_id: effort.figures for task_id, effort in efforts if effort}
