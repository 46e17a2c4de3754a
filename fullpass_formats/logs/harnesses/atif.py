"""The Agent Trajectory Interchange Format, which Harbor writes: one JSON document."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from fullpass_formats.logs import values
from fullpass_formats.logs.events import (
    LogEvent,
    LoggedToolResult,
    LoggedUsage,
    Message,
    Session,
    Totals,
    Turn,
)
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, records

# No model answers twice within this time.
_ONE_REPLY = timedelta(milliseconds=500)


class Atif:
    @staticmethod
    def recognises(line: Record) -> bool:
        return name(line.get("schema_version")).upper().startswith("ATIF")

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        by_step = (step.get("metrics") for step in _own_steps(line))
        for metrics in (*by_step, line.get("final_metrics")):
            yield from (metrics, record(metrics).get("extra"))

    def read(self, line: Record) -> Iterator[LogEvent]:
        agent = record(line.get("agent"))
        extra = record(agent.get("extra"))
        continuation = values.count(extra.get("continuation_index"))
        yield Session(
            harness=name(agent.get("name")),
            harness_version=name(agent.get("version")),
            model=name(agent.get("model_name")),
            session_id=name(line.get("session_id")),
            working_folder=values.text(extra.get("cwd")),
            git_commit=name(record(extra.get("git")).get("commit_hash")),
            partial=bool(line.get("continued_trajectory_ref") or continuation),
        )
        steps = _own_steps(line)
        for step, calls in zip(steps, _model_calls(steps), strict=True):
            time = values.moment(step.get("timestamp"))
            for event in _events(step, calls):
                yield replace(event, time=time, delegated=_is_delegated(step))
        totals = _spent(record(line.get("final_metrics")), "total_")
        if any(totals.values()):
            yield Totals(totals, with_sub_agents=True)


def _model_calls(steps: list[Record]) -> list[int]:
    """How many model calls each step covers: all zeros where the log leaves that in doubt."""
    own = [step for step in steps if step.get("source") == "agent" and not _is_delegated(step)]
    if not any(step.get("metrics") for step in own):
        return [_stated_calls(step, 1) for step in steps]
    # A step with no metrics may be a call that was not metered, or a part of another's reply.
    for position, step in enumerate(own):
        is_counted = step.get("metrics") or values.count(step.get("llm_call_count")) is not None
        neighbours = own[max(0, position - 1) : position] + own[position + 1 : position + 2]
        if not is_counted and not any(_are_one_reply(step, other) for other in neighbours):
            return [0] * len(steps)
    return [_stated_calls(step, int(bool(step.get("metrics")))) for step in steps]


def _stated_calls(step: Record, otherwise: int) -> int:
    stated = values.count(step.get("llm_call_count"))
    return otherwise if stated is None else stated


def _are_one_reply(step: Record, other: Record) -> bool:
    """Some writers give a reply's text and each of its tool calls a step of their own."""
    if other.get("metrics") and not (step.get("tool_calls") and other.get("tool_calls")):
        return bool(step.get("tool_calls") or other.get("tool_calls"))
    first, second = (values.moment(each.get("timestamp")) for each in (step, other))
    return bool(first and second and abs(first - second) < _ONE_REPLY)


def _is_delegated(step: Record) -> bool:
    return bool(record(step.get("extra")).get("is_sidechain"))


def _events(step: Record, calls: int) -> Iterator[LogEvent]:
    said = values.prose(step.get("message"))
    if step.get("source") == "user" and said:
        yield Message("user", said)
    if step.get("source") == "agent":
        if calls:
            yield Turn(name(step.get("model_name")), calls)
        yield LoggedUsage(_spent(record(step.get("metrics")), ""))
        if said:
            yield Message("assistant", said)
    for call in records(step.get("tool_calls")):
        yield tool_call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    for result in records(record(step.get("observation")).get("results")):
        if output := values.prose(result.get("content")):
            yield LoggedToolResult(name(result.get("source_call_id")), output)


def _spent(metrics: Record, prefix: str) -> dict[str, float]:
    tokens = values.tokens(
        metrics.get(f"{prefix}prompt_tokens"),
        metrics.get(f"{prefix}cached_tokens"),
        record(metrics.get("extra")).get(f"{prefix}cache_creation_input_tokens"),
        metrics.get(f"{prefix}completion_tokens"),
        includes_cache=True,
    )
    return tokens | values.known(cost_usd=values.amount(metrics.get(f"{prefix}cost_usd")))


def _own_steps(line: Record) -> list[Record]:
    return [step for step in records(line.get("steps")) if not step.get("is_copied_context")]
