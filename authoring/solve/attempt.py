"""One turn of a harness on one task, and whether it counts as an attempt."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from authoring.gateway.provider import Cause, Report
from authoring.solve.agent import Agent
from authoring.solve.harnesses import COMMAND
from authoring.solve.transcript import Transcript
from authoring.solve.workspace import Ending, NoAttempt, Prompt, Workspace, watch
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.logs.events import Failure
from fullpass_formats.logs.timeline import both_ends
from grading.llm.provider_errors import CONTENT_FILTER, OVERFLOW

# The logs' own names for the two errors that are the model's doing.
_OVERFLOW_CODE = re.compile("prompt_too_long|blocking_limit")
_REFUSAL_CODE = re.compile("refusal|policy_violation")
# The share of its time that a task may lose to outages and still be held to its time limit.
_TOLERATED_LOSS = 0.05
_CANNOT_START = (126, 127)
# A harness is given it as an argument.
_SESSION = re.compile(r"\w[\w-]{0,199}")

# In a turn's folder: the task as a run holds it, what the harness printed, and its own files.
WORK, OUT, ERR, CONVERSATION = "work", "out", "err", "conversation.tar"
LOG, TEXT_LOG = "log.jsonl", "log.txt"


class Attempt(BaseModel):
    """What is known of a turn besides its files."""

    seconds: float
    # Calls to the model.
    calls: int
    # Whether it was stopped at a cap.
    stopped: bool
    # Tokens and cost that its log does not give.
    spent: dict[str, Any]
    # The same as the gateway counted them, whatever the log says.
    counted: dict[str, Any] = {}
    served_models: list[str]
    notes: list[str]
    # Set where the task's folder holds only changes.
    deleted: list[str] | None
    digest: str
    # The harness's id for the conversation. Empty where it cannot be resumed.
    session: str
    places: list[Path]


def attempt(
    agent: Agent,
    space: Workspace,
    caps: Caps,
    folder: Path,
    should_stop: Callable[[], bool],
    follow_up: str = "",
    before: Attempt | None = None,
) -> Attempt:
    """Take one turn with a connected agent, and leave its files in `folder`."""
    space.session = before.session if before else ""
    prompts = (_with(prompt, follow_up, space.session) for prompt in space.prompts())
    with (folder / OUT).open("wb") as log_file, (folder / ERR).open("wb") as rest_file:
        log, rest = Transcript(log_file, agent.secrets), Transcript(rest_file, agent.secrets)
        ending = watch(space, prompts, caps, (log, rest), should_stop, agent.gateway)
    report = agent.gateway.report() if agent.gateway else Report()
    work = space.work()
    notes = [*work.notes, *_refusals(space)]
    # Codex prints its errors, and leaves them out of its log.
    failure = log.failure or (rest.failure if agent.launch.log_file else None)
    unchanged = work.digest == before.digest if before else work.is_unchanged
    # A conversation that has filled its context gets no more replies, by its own doing.
    replied = log.replied or bool(before and failure and _is_overflow(failure))
    if reason := _why_no_attempt(agent, ending, report, replied, failure, unchanged):
        said = (failure.text[:600] if failure else "") or rest.tail.strip() or log.tail.strip()
        words = " ".join([reason, *notes, *([f"It said: {said}"] if said else [])])
        raise NoAttempt(words, report.trouble.cause if report.trouble else None)
    (folder / WORK).mkdir()
    notes += work.keep(folder / WORK)
    if log.recognised:
        (folder / OUT).replace(folder / LOG)
    else:
        _keep_as_text(folder)
    session = log.summary.session.session_id or space.session
    return Attempt(
        seconds=ending.seconds,
        calls=log.summary.turns,
        stopped=ending.exceeded is not None,
        spent=_beyond_log(agent, report, log),
        counted=report.figures,
        served_models=report.served_models,
        notes=[*_how_it_ended(ending, failure), *notes],
        deleted=work.deleted,
        digest=work.digest,
        session=session if agent.launch.resume and _SESSION.fullmatch(session) else "",
        places=list(space.places),
    )


def _keep_as_text(folder: Path) -> None:
    """What a command printed in no known format is still worth reading."""
    with (folder / OUT).open("rb") as first, (folder / ERR).open("rb") as second:
        printed, complaints = both_ends(first), both_ends(second)
    if printed.strip() or complaints.strip():
        text = printed + (complaints and b"\n[standard error]\n" + complaints)
        (folder / TEXT_LOG).write_bytes(text)


def _with(prompt: Prompt, follow_up: str, session: str) -> Prompt:
    """A harness with no session to resume knows nothing of the request, so it gets that again."""
    if not follow_up:
        return prompt
    return replace(prompt, text=follow_up if session else f"{prompt.text}\n\n{follow_up}")


def _how_it_ended(ending: Ending, failure: Failure | None) -> list[str]:
    if ending.exceeded:
        return [f"Past the cap on {ending.exceeded}, so it will score zero."]
    if ending.timed_out:
        return ["It was stopped at the task's time limit."]
    if failure and ending.status:
        return [f"It ended with: {failure.text[:300]}"]
    return [f"The harness exited with {ending.status}."] if ending.status else []


def _beyond_log(agent: Agent, report: Report, log: Transcript) -> dict[str, float]:
    """The gateway's figures, where a reader of the run could not work them out from the log."""
    is_priced = agent.provider and agent.provider.price
    return report.figures if is_priced or not log.summary.effort.tokens else {}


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
    is_late = ending.ever_timed_out or ending.exceeded == "time"
    if is_late and report.lost_seconds > _TOLERATED_LOSS * ending.seconds:
        return f"It ran out of time after waiting {report.lost_seconds:.0f} s for its model's API."
    if failure and _is_refusal(failure):
        return ""
    replied = replied or report.replies > 0
    if not replied and (agent.kind != COMMAND or failure or agent.gateway):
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
