"""Read a Harbor trial's folder, and tell the agent's attempt from an infrastructure failure."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fullpass_formats.files.file_names import split
from fullpass_formats.files.trees import Listing, Tree, list_folder
from fullpass_formats.importers.formats.harbor_trials import (
    EXPORTED_PREFIX,
    LAYER_FILE,
    TRIAL_FILE,
    VERIFIER_ERRORS,
    TrialResult,
)
from fullpass_formats.limits import DEFAULT_LIMITS, size_in_words
from fullpass_formats.logs.summary import summarise_log
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json

# Where Harbor puts the app of a task from `fullpass harbor export`.
APP_ARTIFACT = "app"
_TIMED_OUT = "AgentTimeoutError"
# These may also mean that the harness never reached its model.
_STOPS = frozenset({_TIMED_OUT, "NonZeroAgentExitCodeError"})
AGENTS_OWN_ERRORS = _STOPS | {
    "AgentSafetyRefusalError",
    "ContentPolicyViolationError",
    "ContextLengthExceededError",
    "ContextWindowExceededError",
    "OutputLengthExceededError",
    "OutputTokenExceededError",
}
_APP, _MANIFEST = f"artifacts/{APP_ARTIFACT}", "artifacts/manifest.json"
_TRAJECTORY = "agent/trajectory.json"


class _Task(Document):
    path: str = ""


class _Config(Document):
    task: _Task = _Task()
    agent: dict[str, Any] = {}


class _Setup(Document):
    config: _Config = _Config()


@dataclass(frozen=True)
class TrialFolder:
    folder: Path
    result: TrialResult
    # The agent's configuration in the job. It can hold API keys, so it is only compared.
    setup: str
    reasoning_effort: str
    # The name of the task's folder, which is a Harbor task's id whatever task.toml calls it.
    task_folder: str

    @property
    def is_exported(self) -> bool:
        return self.result.task_name.startswith(EXPORTED_PREFIX)

    @property
    def errors(self) -> list[str]:
        raised = (step.exception_info for step in (self.result, *self.result.step_results))
        return [each.exception_type for each in raised if each.exception_type]

    @property
    def timed_out(self) -> bool:
        return _TIMED_OUT in self.errors


@dataclass(frozen=True)
class TrialAttempt:
    trial: TrialFolder
    # The finished app, or the layer of its changes.
    work: Tree | Path
    log: Path | None
    warnings: list[Problem]


def read_trial(folder: Path) -> TrialFolder:
    name = f"{folder.name}/{TRIAL_FILE}"
    if not (file := _own_file(folder, TRIAL_FILE)):
        raise _no_attempt(folder, "The trial did not finish")
    value = read_json(file, name)
    result, config = validated(TrialResult, value, name), validated(_Setup, value, name).config
    options = config.agent.get("kwargs")
    effort = options.get("reasoning_effort") if isinstance(options, dict) else None
    setup = json.dumps(config.agent, sort_keys=True)
    # A task from a registry has no path, and its folder is named after it.
    *_, task_folder = ["", *split(config.task.path or result.task_name)]
    return TrialFolder(
        folder, result, setup, effort if isinstance(effort, str) else "", task_folder
    )


def read_attempt(trial: TrialFolder) -> TrialAttempt:
    """Refuses a trial whose files are not known to be the outcome of the agent's own work."""
    folder, result, errors, warnings = trial.folder, trial.result, trial.errors, ProblemList()
    if not all(step.agent_execution.finished_at for step in result.step_results or [result]):
        raise _no_attempt(
            folder, f"The agent did not run ({', '.join(errors) or 'no cause given'})"
        )
    log = _log(folder, warnings)
    for error in errors:
        # A verifier's error does not matter: the work is saved first, and the reward is unused.
        if error not in AGENTS_OWN_ERRORS | VERIFIER_ERRORS:
            raise _no_attempt(folder, f"The trial ended with {error}")
        if error in _STOPS and not (log or result.usage.output):
            raise _no_attempt(folder, f"The trial ended with {error}, and no reply from the model")
        if error in AGENTS_OWN_ERRORS:
            message = f"The agent stopped with {error}. Its work is taken as it stood."
            warnings.add("agent_stopped", message, folder.name)
    if not trial.is_exported:
        return TrialAttempt(trial, _layer(folder), log, warnings.listed())
    app = _app(folder)
    for warning in app.warnings:
        warnings.add(warning.code, warning.message, f"{folder.name}/{_APP}/{warning.path or ''}")
    return TrialAttempt(trial, app.files, log, warnings.listed())


def _layer(folder: Path) -> Path:
    if layer := _own_file(folder, LAYER_FILE):
        return layer
    raise _no_attempt(folder, "Its changes were not saved by `harbor run --plugin fullpass`")


def _app(folder: Path) -> Listing:
    manifest = _own_file(folder, _MANIFEST)
    entries = read_json(manifest, f"{folder.name}/{_MANIFEST}") if manifest else []
    # A download that failed can leave an empty or partial folder behind.
    downloaded = isinstance(entries, list) and any(
        isinstance(entry, dict) and (entry.get("destination"), entry.get("status")) == (_APP, "ok")
        for entry in entries
    )
    if not (downloaded and _has_no_link(folder, _APP) and (folder / _APP).is_dir()):
        raise _no_attempt(folder, "Harbor did not bring the app back")
    try:
        listing = list_folder(folder / _APP)
    except InvalidInput as refusal:
        cause = str(refusal.problems[0]).rstrip(".")
        raise _no_attempt(folder, f"The app cannot be stored ({cause})") from None
    # Links are turned into copies, so a small folder can grow into a huge one.
    if sum(file.stat().st_size for file in listing.files.values()) > DEFAULT_LIMITS.unpacked_bytes:
        raise _no_attempt(folder, f"The app is over {size_in_words(DEFAULT_LIMITS.unpacked_bytes)}")
    return listing


def _log(folder: Path, warnings: ProblemList) -> Path | None:
    name = f"{folder.name}/{_TRAJECTORY}"
    if file := _own_file(folder, _TRAJECTORY):
        with warnings.collecting():
            summarise_log(file, name)
            return file
    return None


def _own_file(folder: Path, path: str) -> Path | None:
    return folder / path if _has_no_link(folder, path) and (folder / path).is_file() else None


def _has_no_link(folder: Path, path: str) -> bool:
    """The agent can write in its trial's folder, so a link there could point to any file here."""
    return not any((folder / step).is_symlink() for step in (Path(path), *Path(path).parents[:-1]))


def _no_attempt(folder: Path, cause: str) -> InvalidInput:
    return InvalidInput.because("no_attempt", f"{cause}, so it was left out.", folder.name)
