"""One harness's attempt at one task, and whether it counts as one."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from authoring.solve.agent import Agent
from authoring.solve.harnesses import COMMAND
from authoring.solve.in_container import container_workspace
from authoring.solve.in_sandbox import sandbox_workspace
from authoring.solve.output import Output
from authoring.solve.transcript import Transcript
from authoring.solve.workspace import Ending, NoAttempt, Workspace, watch
from fullpass_formats.benchmarks.tasks import Caps, Task
from fullpass_formats.logs.events import Failure
from grading.faults import EngineUnavailable, EnvironmentFailed
from grading.llm.provider_errors import CONTENT_FILTER, OVERFLOW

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


@dataclass(frozen=True)
class Attempt:
    seconds: float
    turns: int
    notes: list[str]


def attempt(
    agent: Agent, task: Task, caps: Caps, output: Output, stopping: threading.Event
) -> Attempt:
    log_path, rest_path = output.begin(task.id)
    with _workspace(agent, task) as space:
        with log_path.open("wb") as log_file, rest_path.open("wb") as rest_file:
            log, rest = Transcript(log_file, agent.secrets), Transcript(rest_file, agent.secrets)
            ending = watch(space, caps, (log, rest), stopping)
        work = space.work()
        notes = [*work.notes, *_refusals(space)]
        # Codex prints its errors, and leaves them out of its log.
        failure = log.failure or (rest.failure if agent.launch.log_file else None)
        unchanged = work.is_unchanged
        if reason := _why_no_attempt(agent, ending, log.replied, failure, rest.tail, unchanged):
            said = (failure.text[:600] if failure else "") or rest.tail.strip() or log.tail.strip()
            raise NoAttempt(" ".join([reason, *notes, *([f"It said: {said}"] if said else [])]))
        notes += work.keep(output.folder)
    capped = ending.exceeded is not None
    output.finish(task.id, ending.seconds, capped, log.recognised, work.deleted)
    if capped:
        notes.insert(0, f"Past the cap on {ending.exceeded}, so it will score zero.")
    elif ending.timed_out:
        notes.insert(0, "It was stopped at the task's time limit.")
    elif failure and ending.status:
        notes.insert(0, f"It ended with: {failure.text[:300]}")
    elif ending.status:
        notes.insert(0, f"The harness exited with {ending.status}.")
    return Attempt(ending.seconds, log.summary.turns, notes)


@contextmanager
def _workspace(agent: Agent, task: Task) -> Iterator[Workspace]:
    start = container_workspace if task.needs_engine else sandbox_workspace
    try:
        with start(agent, task) as space:
            yield space
    except (EngineUnavailable, EnvironmentFailed) as fault:
        raise NoAttempt(f"{fault} {fault.detail[-600:]}".strip()) from None


def _why_no_attempt(
    agent: Agent,
    ending: Ending,
    replied: bool,
    failure: Failure | None,
    stderr: str,
    unchanged: bool,
) -> str:
    if ending.exceeded in ("memory", "disk", "output"):
        return f"The harness passed its environment's limit on {ending.exceeded}."
    if failure and _is_refusal(failure):
        return ""
    if not replied and (agent.kind != COMMAND or failure):
        return "The harness got no reply from its model."
    if ending.exceeded != "turns" and failure and _is_api_trouble(failure):
        return "The model's API failed part of the way through."
    if agent.kind == COMMAND and not ending.was_stopped and unchanged and not replied:
        if ending.status in _CANNOT_START:
            return "The command could not start. Name its files by absolute path, or use --read."
        if ending.status:
            return f"The command exited with {ending.status} and changed nothing."
    # A command may keep no log. One that was killed at a cap did not choose its last words.
    failed = agent.kind == COMMAND and ending.status and not ending.was_stopped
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
    hosts = ", ".join(host[:100] for host in sorted(space.refused())[:5])
    return [f"It was kept from {hosts} (see --allow-host)."] if hosts else []
