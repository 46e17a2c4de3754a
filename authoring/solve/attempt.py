"""One harness's attempt at one task, and whether it counts as one."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from authoring.gateway.server import Cause, Report
from authoring.solve.agent import Agent, connected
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

# The logs' own names for the two errors that are the model's doing.
_OVERFLOW_CODE = re.compile("prompt_too_long|blocking_limit")
_REFUSAL_CODE = re.compile("refusal|policy_violation")
# The share of its time that a task may lose to outages and still be held to its time limit.
_TOLERATED_LOSS = 0.05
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
    with connected(agent) as agent, _workspace(agent, task) as space:
        with log_path.open("wb") as log_file, rest_path.open("wb") as rest_file:
            log, rest = Transcript(log_file, agent.secrets), Transcript(rest_file, agent.secrets)
            ending = watch(space, caps, (log, rest), stopping, agent.gateway)
        report = agent.gateway.report() if agent.gateway else Report()
        work = space.work()
        notes = [*work.notes, *_refusals(space)]
        # Codex prints its errors, and leaves them out of its log.
        failure = log.failure or (rest.failure if agent.launch.log_file else None)
        unchanged = work.is_unchanged
        if reason := _why_no_attempt(agent, ending, report, log.replied, failure, unchanged):
            said = (failure.text[:600] if failure else "") or rest.tail.strip() or log.tail.strip()
            words = " ".join([reason, *notes, *([f"It said: {said}"] if said else [])])
            raise NoAttempt(words, report.trouble and report.trouble.cause)
        notes += work.keep(output.folder)
    capped = ending.exceeded is not None
    spent = _beyond_log(agent, report, log)
    output.finish(task.id, ending.seconds, capped, log.recognised, work.deleted, spent)
    if capped:
        notes.insert(0, f"Past the cap on {ending.exceeded}, so it will score zero.")
    elif ending.timed_out:
        notes.insert(0, "It was stopped at the task's time limit.")
    elif failure and ending.status:
        notes.insert(0, f"It ended with: {failure.text[:300]}")
    elif ending.status:
        notes.insert(0, f"The harness exited with {ending.status}.")
    return Attempt(ending.seconds, log.summary.turns, notes)


def _beyond_log(agent: Agent, report: Report, log: Transcript) -> dict[str, float]:
    """The gateway's figures, where a reader of the run could not work them out from the log."""
    is_priced = agent.provider and agent.provider.price
    return report.figures if is_priced or not log.summary.effort.tokens else {}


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
    report: Report,
    replied: bool,
    failure: Failure | None,
    unchanged: bool,
) -> str:
    if ending.exceeded in ("memory", "disk", "output"):
        return f"The harness passed its environment's limit on {ending.exceeded}."
    # A command may swallow an error, and a known harness does not.
    failed = bool(ending.status or failure or agent.kind == COMMAND) and not ending.was_stopped
    trouble = report.trouble if ending.exceeded != "turns" else None
    if trouble and (failed or trouble.cause != Cause.REQUEST):
        return str(trouble)
    is_late = ending.timed_out or ending.exceeded == "time"
    if is_late and report.lost_seconds > _TOLERATED_LOSS * ending.seconds:
        return f"It ran out of time after waiting {report.lost_seconds:.0f} s for its model's API."
    if failure and _is_refusal(failure):
        return ""
    replied = replied or report.replies > 0
    if not replied and (agent.kind != COMMAND or failure or report.calls or trouble):
        return "The harness got no reply from its model."
    if ending.exceeded != "turns" and failure and failure.api and not _is_overflow(failure):
        return "The model's API failed part of the way through."
    if agent.kind == COMMAND and not ending.was_stopped and unchanged and not replied:
        if ending.status in _CANNOT_START:
            return "The command could not start. Name its files by absolute path, or use --read."
        if ending.status:
            return f"The command exited with {ending.status} and changed nothing."
    is_unseen = not agent.gateway and (agent.hosts or not agent.sandbox)
    if is_unseen and failed and ending.status and not (failure and _is_overflow(failure)):
        return (
            f"The command exited with {ending.status}, which may be its API's fault. "
            "With --base-url, the gateway can tell."
        )
    return ""


def _is_overflow(failure: Failure) -> bool:
    """Running out of context and refusing are the pair's own doing, so they count as its work."""
    said = f"{failure.code} {failure.text}"
    return bool(OVERFLOW.search(said) or _OVERFLOW_CODE.search(failure.code))


def _is_refusal(failure: Failure) -> bool:
    said = f"{failure.code} {failure.text}"
    return bool(CONTENT_FILTER.search(said) or _REFUSAL_CODE.search(failure.code))


def _refusals(space: Workspace) -> list[str]:
    hosts = ", ".join(host[:100] for host in sorted(space.refused())[:5])
    return [f"It was kept from {hosts} (see --allow-host)."] if hosts else []
