"""Read one trial's folder, and tell the agent's attempt from an infrastructure failure."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from authoring.harbor.names import APP_ARTIFACT
from fullpass_formats.files.trees import Listing, Tree, list_folder
from fullpass_formats.importers.formats.harbor_trials import (
    TRIAL_FILE,
    VERIFIER_ERRORS,
    TrialResult,
)
from fullpass_formats.limits import DEFAULT_LIMITS, size_in_words
from fullpass_formats.logs.summary import summarise_log
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json

TIMED_OUT = "AgentTimeoutError"
# These may also mean that the harness never reached its model.
_STOPS = frozenset({TIMED_OUT, "NonZeroAgentExitCodeError"})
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


class _Config(Document):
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


@dataclass(frozen=True)
class TrialAttempt:
    trial: TrialFolder
    app: Tree
    log: Path | None
    warnings: list[Problem]


def read_trial(folder: Path) -> TrialFolder:
    name = f"{folder.name}/{TRIAL_FILE}"
    if not (file := _own_file(folder, TRIAL_FILE)):
        raise _no_attempt(folder, "The trial did not finish")
    value = read_json(file, name)
    result, agent = validated(TrialResult, value, name), validated(_Setup, value, name).config.agent
    options = agent.get("kwargs")
    effort = options.get("reasoning_effort") if isinstance(options, dict) else None
    setup = json.dumps(agent, sort_keys=True)
    return TrialFolder(folder, result, setup, effort if isinstance(effort, str) else "")


def read_attempt(trial: TrialFolder) -> TrialAttempt:
    """Refuses a trial whose app is not known to be the outcome of the agent's own work."""
    folder, result, warnings = trial.folder, trial.result, ProblemList()
    error = result.exception_info.exception_type
    if result.agent_execution.finished_at is None:
        raise _no_attempt(folder, f"The agent did not run ({error or 'no cause given'})")
    # A verifier's error does not matter: Harbor saves the app first, and the reward is unused.
    if error and error not in AGENTS_OWN_ERRORS | VERIFIER_ERRORS:
        raise _no_attempt(folder, f"The trial ended with {error}")
    log = _log(folder, warnings)
    if error in _STOPS and not (log or result.agent_result.n_output_tokens):
        raise _no_attempt(folder, f"The trial ended with {error}, and no reply from the model")
    app = _app(folder)
    for warning in app.warnings:
        warnings.add(warning.code, warning.message, f"{folder.name}/{_APP}/{warning.path or ''}")
    if error in AGENTS_OWN_ERRORS:
        message = f"The agent stopped with {error}. Its app is taken as it stood."
        warnings.add("agent_stopped", message, folder.name)
    return TrialAttempt(trial, app.files, log, warnings.listed())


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
    else:
        warnings.add("missing_log", "There is no such plain file, so the task has no log.", name)
    return None


def _own_file(folder: Path, path: str) -> Path | None:
    return folder / path if _has_no_link(folder, path) and (folder / path).is_file() else None


def _has_no_link(folder: Path, path: str) -> bool:
    """The agent can write in its trial's folder, so a link there could point to any file here."""
    return not any((folder / step).is_symlink() for step in (Path(path), *Path(path).parents[:-1]))


def _no_attempt(folder: Path, cause: str) -> InvalidInput:
    return InvalidInput.because("no_attempt", f"{cause}, so it was left out.", folder.name)
