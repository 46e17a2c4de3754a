"""Turn a Harbor job's folder into run folders: one for each agent, model and repeat."""

import hashlib
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.files.trees import write_tree
from fullpass_formats.importers.formats.harbor_trials import (
    EXPORTED_PREFIX,
    TRIAL_FILE,
    TrialResult,
    with_cache_apart,
)
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.harbor_attempts import (
    TrialAttempt,
    TrialFolder,
    read_attempt,
    read_trial,
)
from fullpass_formats.runs.run_layout import LOGS, MANIFEST

Attempts = dict[str, TrialAttempt]

_NEVER = datetime.max.replace(tzinfo=UTC)
_LONGEST_STEM = 48
# Harbor also runs stand-ins and frameworks, whose mode only their user knows.
_AGENTIC = """
    claude-code cline-cli codex copilot-cli cursor-cli gemini-cli goose kimi-cli mini-swe-agent
    opencode openhands openhands-sdk qwen-coder swe-agent terminus terminus-1 terminus-2
"""


@dataclass(frozen=True)
class Job:
    # Each run's attempts by task, under a name for its folder. The last repeats may be empty.
    runs: dict[str, Attempts]
    # The trials that do not count as the agent's attempt, each with the cause.
    left_out: list[Problem]
    warnings: list[Problem]


def _slug(text: str) -> str:
    """Text that is safe in a folder's name, a Harbor name and a container image's."""
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:_LONGEST_STEM].rstrip("-")


def exported_folder(task_id: str) -> str:
    """An id that is not already a slug gets a suffix after "--".

    No slug holds "--", so such a name cannot collide with an unchanged id.
    """
    key = folded(task_id)
    if _slug(key) == key:
        return key
    return f"{_slug(key) or 'task'}--{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def exported_name(task_id: str) -> str:
    return EXPORTED_PREFIX + exported_folder(task_id)


def is_job(path: Path) -> bool:
    """A trial's folder is told by two of Harbor's files, as an app may well have one of them."""
    trials = (file.parent for file in path.glob("*/trial.log"))
    return any((trial / "config.json").is_file() for trial in trials)


@contextmanager
def runs_in(
    path: Path, task_ids: Sequence[str], on_warning: Callable[[Problem], None]
) -> Iterator[list[Path]]:
    """Those of a Harbor job, in a scratch folder, or of a folder of runs. Or else the one run."""
    if not is_job(path):
        yield _runs_side_by_side(path, TaskIds(task_ids)) or [path]
        return
    job = read_job(path, task_ids)
    for warning in (*job.warnings, *job.left_out):
        on_warning(warning)
    with TemporaryDirectory(prefix="fullpass-job-") as scratch:
        runs = {Path(scratch, name): attempts for name, attempts in job.runs.items() if attempts}
        for folder, attempts in runs.items():
            write_run(attempts, folder)
        yield list(runs)


def _runs_side_by_side(path: Path, ids: TaskIds) -> list[Path]:
    """As `solve` writes repeats: every folder has a run.json, and none is a task."""
    folders = sorted(child for child in path.glob("[!.]*") if child.is_dir())
    are_runs = all((each / MANIFEST).is_file() and not ids.find(each.name) for each in folders)
    return folders if are_runs and len(folders) > 1 and not (path / MANIFEST).exists() else []


def read_job(job: Path, task_ids: Sequence[str]) -> Job:
    left_out, warnings = ProblemList(), ProblemList()
    agents: dict[tuple[str, str, str], list[tuple[str, TrialFolder]]] = defaultdict(list)
    for task_id, trial in _read_trials(job, task_ids, left_out, warnings):
        agent = trial.result.agent_info.name, _model(trial.result), trial.setup
        agents[agent].append((task_id, trial))
    runs: dict[str, Attempts] = {}
    for (harness, model, _), trials in sorted(agents.items()):
        stem = "--".join(filter(None, (_slug(harness), _slug(model)))) or "run"
        number = 1
        for attempts in _repeats(trials, left_out):
            while f"{stem}--{number}" in runs:
                number += 1
            runs[f"{stem}--{number}"] = attempts
            warnings.extend(_warnings_of(attempts, f"{stem}--{number}"))
    if not any(runs.values()):
        message = (
            "No trial has an attempt at a task of this benchmark. To publish the rewards that "
            "Harbor gave, use `fullpass import`."
        )
        raise InvalidInput([*left_out.listed(), Problem("no_tasks", message, str(job))])
    return Job(runs, left_out.listed(), warnings.listed())


def _read_trials(
    job: Path, task_ids: Sequence[str], left_out: ProblemList, warnings: ProblemList
) -> list[tuple[str, TrialFolder]]:
    """Each with its task's id, in the order in which they started."""
    folders = sorted(
        {file.parent for name in (TRIAL_FILE, "config.json") for file in job.glob(f"*/{name}")}
    )
    if not folders:
        message = "There are no trials here. Give the folder of one job, such as jobs/<name>."
        raise InvalidInput.because("not_found", message, str(job))
    ids, exported = TaskIds(task_ids), {exported_folder(task_id): task_id for task_id in task_ids}
    trials, problems = [], ProblemList()
    for folder in folders:
        with left_out.collecting():
            trial = read_trial(folder)
            name = trial.result.task_name
            key = name.removeprefix(EXPORTED_PREFIX) if trial.is_exported else trial.task_folder
            if task_id := exported.get(key) or ids.find(key):
                trials.append((task_id, trial))
            elif trial.is_exported:
                message = f'The benchmark has no task "{name}". Give the one that was exported.'
                problems.add("unknown_task", message, folder.name)
            else:
                message = f'This was skipped: the benchmark has no task "{key}".'
                warnings.add("unknown_task", message, folder.name)
    problems.refuse_if_any()
    return sorted(trials, key=lambda each: each[1].result.started_at or _NEVER)


def _repeats(trials: list[tuple[str, TrialFolder]], left_out: ProblemList) -> Iterator[Attempts]:
    """Run n holds each task's nth valid attempt, so only the last runs can lack tasks."""
    by_task: dict[str, list[TrialAttempt]] = defaultdict(list)
    tried: dict[str, int] = defaultdict(int)
    for task_id, trial in trials:
        tried[task_id] += 1
        with left_out.collecting():
            by_task[task_id].append(read_attempt(trial))
    for repeat in range(max(tried.values())):
        yield {id: found[repeat] for id, found in sorted(by_task.items()) if repeat < len(found)}


def _warnings_of(attempts: Attempts, run: str) -> Iterator[Problem]:
    for attempt in attempts.values():
        yield from attempt.warnings
    if unlogged := [task_id for task_id, attempt in attempts.items() if not attempt.log]:
        message = (
            f"{len(unlogged)} of {len(attempts)} tasks, such as {unlogged[0]}, have no log: their "
            "trials have no readable agent/trajectory.json."
        )
        yield Problem("missing_log", message, run)
    if len(versions := _versions(attempts)) > 1:
        message = f"The harness changed version during the job, so a run names {len(versions)}."
        yield Problem("several_versions", message, run)


def _versions(attempts: Attempts) -> list[str]:
    named = {attempt.trial.result.agent_info.version for attempt in attempts.values()}
    return sorted(named - {"", "unknown"})


def _model(result: TrialResult) -> str:
    return result.agent_info.model_info.name or result.config.agent.model_name


def write_run(attempts: Attempts, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for task_id, attempt in attempts.items():
        if isinstance(attempt.work, Path):
            shutil.copyfile(attempt.work, folder / f"{task_id}.layer.tar.gz")
        else:
            write_tree(attempt.work, folder / task_id)
        if attempt.log:
            (folder / LOGS).mkdir(exist_ok=True)
            shutil.copyfile(attempt.log, folder / LOGS / f"{task_id}.json")
    trials = {task_id: attempt.trial for task_id, attempt in attempts.items()}
    first = next(iter(trials.values()))
    manifest = {
        "format": 1,
        # Repeats are separate runs, even if the agent made the same files in each.
        "id": first.folder.name,
        "model": _model(first.result),
        "harness": first.result.agent_info.name,
        "harness_version": ", ".join(_versions(attempts)),
        "settings": _settings(first),
        "effort": _efforts({task_id: trial.result for task_id, trial in trials.items()}),
        # Their logs end before the cap, so cannot show that it was reached.
        "stopped": [task_id for task_id, trial in trials.items() if trial.timed_out],
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _settings(trial: TrialFolder) -> dict[str, str]:
    settings = {"effort": trial.reasoning_effort} if trial.reasoning_effort else {}
    if trial.result.agent_info.name in _AGENTIC.split():
        settings["mode"] = "agentic"
    return settings


def _efforts(results: dict[str, TrialResult]) -> dict[str, dict[str, Any]]:
    spent = with_cache_apart([result.usage for result in results.values()])
    efforts = zip(results, (each.effort for each in spent), strict=True)
    return {task_id: effort.figures for task_id, effort in efforts if effort}
