"""One harness's attempt at one task, and whether it counts as one."""

import re
import threading
from dataclasses import dataclass
from pathlib import Path

from authoring.solve.agent import Agent
from authoring.solve.changes import Changes
from authoring.solve.harnesses import COMMAND
from authoring.solve.output import Output
from authoring.solve.redaction import Secrets
from authoring.solve.transcript import Transcript
from authoring.solve.watching import Ending, watch
from authoring.solve.workspace import Workspace, workspace
from fullpass_formats.benchmarks.task_files import starting_files
from fullpass_formats.benchmarks.tasks import Caps, Kind, Task
from fullpass_formats.files.trees import Tree, list_folder, read_tree, write_tree
from fullpass_formats.limits import GIB, MIB, size_in_words
from fullpass_formats.logs.events import Failure
from fullpass_formats.problems import InvalidInput
from grading.llm.provider_errors import CONTENT_FILTER, OVERFLOW

_MAX_APP_BYTES = GIB
_MAX_FILE_BYTES = 256 * MIB
# How a command, or a log with no field for it, says that its API failed.
_API_TROUBLE = re.compile(
    r"\b(40[1-3]|408|429|5\d\d)\b|connect|ECONN|fetch failed|timed? ?out|authenticat|unauthori[sz]"
    r"|api.key|rate.limit|usage.limit|quota|credit|overloaded|high demand|unavailable|server.error"
    r"|no response|api.?error|bad.?request|invalid_request|(error code|status|HTTP)\W+4\d\d\b",
    re.IGNORECASE,
)
# The logs' own names for the two errors that are the model's doing.
_OVERFLOW_CODE = re.compile("prompt_too_long|blocking_limit")
_REFUSAL_CODE = re.compile("refusal|policy_violation")
# A stack trace's "line 503" or "agent.js:429:7" is no HTTP status.
_SOURCE_POSITION = re.compile(r"\bline \d+|:\d+:\d+")
_CANNOT_START = (126, 127)


class NoAttempt(Exception):
    """Something other than the model's work ended the task. It must not become a score."""


@dataclass(frozen=True)
class Attempt:
    seconds: float
    turns: int
    notes: list[str]


def attempt(
    agent: Agent, task: Task, caps: Caps, output: Output, stopping: threading.Event
) -> Attempt:
    log_path, rest_path = output.begin(task.id)
    with starting_files(task) as starting, workspace(agent, agent.launch.arguments, task) as space:
        of_environment = read_tree(space.command.folder).keys() - starting.keys()
        write_tree(starting, space.command.folder)
        space.sandbox.hand_over(space.command.folder)
        with log_path.open("wb") as log_file, rest_path.open("wb") as rest_file:
            log, rest = Transcript(log_file, agent.secrets), Transcript(rest_file, agent.secrets)
            ending = watch(space, task.request, caps, agent.launch.log_file, (log, rest), stopping)
        files, notes = _finished_app(space.command.folder)
        files = {path: file for path, file in files.items() if path not in of_environment}
        notes += _refusals(space)
        # Codex prints its errors, and leaves them out of its log.
        failure = log.failure or (rest.failure if agent.launch.log_file else None)
        changes = Changes.between(starting, files)
        unchanged = not (changes.files or changes.deleted)
        if reason := _why_no_attempt(agent, ending, log.replied, failure, rest.tail, unchanged):
            said = (failure.text[:600] if failure else "") or rest.tail.strip() or log.tail.strip()
            raise NoAttempt(" ".join([reason, *notes, *([f"It said: {said}"] if said else [])]))
        # Whole repositories would soon pass the limit on a run's files.
        as_changes = task.kind == Kind.SUITE or task.repository is not None
        notes += _keep(
            changes.files if as_changes else files, output.folder / task.id, agent.secrets
        )
    capped = ending.exceeded is not None
    output.finish(
        task.id, ending.seconds, capped, log.recognised, changes.deleted if as_changes else None
    )
    if capped:
        notes.insert(0, f"Past the cap on {ending.exceeded}, so it will score zero.")
    elif failure and ending.status:
        notes.insert(0, f"It ended with: {failure.text[:300]}")
    elif ending.status:
        notes.insert(0, f"The harness exited with {ending.status}.")
    return Attempt(ending.seconds, log.summary.turns, notes)


def _why_no_attempt(
    agent: Agent,
    ending: Ending,
    replied: bool,
    failure: Failure | None,
    stderr: str,
    unchanged: bool,
) -> str:
    if ending.exceeded in ("memory", "disk", "output"):
        return f"The harness passed the sandbox's limit on {ending.exceeded}."
    if failure and _is_refusal(failure):
        return ""
    if not replied and (agent.kind != COMMAND or failure):
        return "The harness got no reply from its model."
    if ending.exceeded != "turns" and failure and _is_api_trouble(failure):
        return "The model's API failed part of the way through."
    if agent.kind == COMMAND and not ending.exceeded and unchanged and not replied:
        if ending.status in _CANNOT_START:
            return "The command could not start. Name its files by absolute path, or use --read."
        if ending.status:
            return f"The command exited with {ending.status} and changed nothing."
    # A command may keep no log. One that was killed at a cap did not choose its last words.
    failed = agent.kind == COMMAND and ending.status and not ending.exceeded
    if failed and _is_api_trouble(Failure(_SOURCE_POSITION.sub("", stderr))):
        return f"The command exited with {ending.status} after trouble with its model's API."
    return ""


def _is_api_trouble(failure: Failure) -> bool:
    """Running out of context and refusing are the pair's own doing, so they count as its work."""
    overflow = OVERFLOW.search(f"{failure.code} {failure.text}") or _OVERFLOW_CODE.search(
        failure.code
    )
    if overflow or _is_refusal(failure):
        return False
    return failure.api or bool(_API_TROUBLE.search(failure.text))


def _is_refusal(failure: Failure) -> bool:
    said = f"{failure.code} {failure.text}"
    return bool(CONTENT_FILTER.search(said) or _REFUSAL_CODE.search(failure.code))


def _refusals(space: Workspace) -> list[str]:
    refused = sorted(space.proxy.refused)[:5] if space.proxy else []
    hosts = ", ".join(f"{host[:100]}:{port}" for host, port in refused)
    return [f"It was kept from {hosts} (see --allow-host)."] if hosts else []


def _finished_app(folder: Path) -> tuple[Tree, list[str]]:
    """Regular files inside the folder, within the limits on size."""
    try:
        listing = list_folder(folder)
        sizes = {path: file.stat().st_size for path, file in listing.files.items()}
    except (InvalidInput, OSError) as error:
        raise NoAttempt(f"What the harness left cannot be kept. {error}") from None
    notes = [str(warning) for warning in listing.warnings[:5]]
    files = {path: file for path, file in listing.files.items() if sizes[path] <= _MAX_FILE_BYTES}
    if large := sorted(sizes.keys() - files.keys()):
        notes.append(f"Left out, as over {size_in_words(_MAX_FILE_BYTES)}: {', '.join(large[:5])}.")
    if sum(sizes[path] for path in files) > _MAX_APP_BYTES:
        raise NoAttempt(f"The harness left more than {size_in_words(_MAX_APP_BYTES)} of files.")
    return files, notes


def _keep(files: Tree, folder: Path, secrets: Secrets) -> list[str]:
    write_tree(files, folder)
    notes = []
    for path in files:
        content = (folder / path).read_bytes()
        if (clean := secrets.out_of_file(content)) != content:
            (folder / path).write_bytes(clean)
            notes.append(f"A key was taken out of {path}.")
    return notes[:5]
