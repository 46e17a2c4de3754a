"""The effort on each task of a run: read from its logs, or else as run.json declares it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fullpass_formats.files.layers import is_empty_layer
from fullpass_formats.limits import DEFAULT_LIMITS, Limits
from fullpass_formats.logs.summary import LogSummary, input_of, summarise_log
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.run_folder import RunFolder
from fullpass_formats.runs.run_layout import LOGS, TEXT_LOG_ENDINGS, join

_RUNNING = ("fresh_input", "cache_read", "cache_write", "output", "cost_usd")


@dataclass(frozen=True)
class RunEffort:
    # By task id. A task of which nothing is known is absent.
    efforts: dict[str, Effort]
    logs: dict[str, LogSummary]
    warnings: list[Problem]


def read_turns(
    run: RunFolder, require_logs: bool = False, limits: Limits = DEFAULT_LIMITS
) -> list[RunEffort]:
    found: list[RunEffort] = []
    for turn in run.turns:
        found.append(read_effort(turn, require_logs, limits, found))
    return found


def read_effort(
    run: RunFolder,
    require_logs: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    earlier: Sequence[RunEffort] = (),
) -> RunEffort:
    """Of one turn. `earlier` are those of the turns before it."""
    efforts, logs, problems = {}, {}, ProblemList()
    # These never refuse a run: a harness that is stopped at a cap leaves a cut last line.
    flaws: list[Problem] = []
    for task_id, app in run.apps.items():
        if file := run.logs.get(task_id):
            name = join(run.place, f"{LOGS}/{file.name}")
            # Plain text is a log to read, with no figures to miss, unless they are required.
            is_text = file.suffix.lower() in TEXT_LOG_ENDINGS and not require_logs
            with suppress(InvalidInput) if is_text else problems.collecting():
                logs[task_id] = summarise_log(file, name, limits)
                flaws += logs[task_id].flaws.warnings(name)
                if logs[task_id].omits_sub_agents:
                    message = (
                        "The agent started sub-agents, and this log does not have their tokens, "
                        "so the task's tokens and cost may be too low."
                    )
                    flaws.append(Problem("sub_agents_not_logged", message, name))
                if logs[task_id].session.partial:
                    message = "This is one of several parts of a trajectory. Join them in one file."
                    problems.add("partial_log", message, name)
        elif require_logs and not (app.layer and is_empty_layer(app.layer)):
            message = "This benchmark requires the harness's log of each task. Add this one."
            problems.add("missing_log", message, join(run.place, f"{LOGS}/{task_id}.jsonl"))
        parsed = _own_figures(task_id, logs[task_id], earlier) if task_id in logs else {}
        declared = run.declared_effort.get(task_id)
        given = declared.figures if declared else {}
        figures = given | parsed
        if task_id in run.manifest.stopped and "seconds" in given:
            figures["seconds"] = max(given["seconds"], figures["seconds"])
        if figures:
            unlogged = tuple(name for name in figures if figures[name] != parsed.get(name))
            efforts[task_id] = Effort(
                source="declared" if not parsed else "mixed" if unlogged else "parsed",
                declared=unlogged if parsed else (),
                has_log=bool(parsed),
                day=logs[task_id].day if task_id in logs else None,
                **figures,
            )
    if require_logs:
        problems.refuse_if_any()
    problems.extend(flaws)
    return RunEffort(efforts, logs, problems.listed())


def _own_figures(task_id: str, log: LogSummary, earlier: Sequence[RunEffort]) -> dict[str, Any]:
    """The totals of a resumed Claude Code or Qwen Code go on from those of the turns before.

    A turn that was killed may be missing from them, so the input that this turn's own calls do
    not account for tells where they went on from.
    """
    figures, session = log.effort.figures, log.session.session_id
    before = [
        turn
        for turn in earlier
        if session and task_id in turn.logs and turn.logs[task_id].session.session_id == session
    ]
    own = [turn.efforts[task_id].figures for turn in before if task_id in turn.efforts]
    starts = [turn.logs[task_id].effort.figures for turn in before]
    starts.append({key: sum(each.get(key, 0) for each in own) for key in _RUNNING})
    unaccounted = input_of(figures) - log.own_input if log.own_input else 0
    fitting = (start for start in starts if 0 < input_of(start) <= unaccounted)
    start = max(fitting, key=input_of, default={})
    return figures | {
        key: max(0, round(figures[key] - start[key], 9))
        for key in _RUNNING
        if key in figures and key in start
    }
