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
_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens")
_REASONING = ("reasoning_tokens", "reasoning_output_tokens", "thoughts_tokens")
# The format counts cache writes as prompt tokens, and reasoning as completion tokens. For these
# agents, Harbor has them only under "extra".
_WRITES_APART = ("opencode", "mimo", "openclaw", "rovodev-cli")
_REASONING_APART = ("opencode", "mimo")


class _Tokens:
    """How one trajectory counts. A part that exceeds its whole in any step lies outside it."""

    def __init__(self, agent: str, steps: list[Record]) -> None:
        writes = [_extra(metrics, _CACHE_WRITES) for metrics in steps]
        reasoning = [_extra(metrics, _REASONING) or 0 for metrics in steps]
        known_writes = [count for count in writes if count is not None]
        self._writes = sum(known_writes) if known_writes else None
        self._reasoning = sum(reasoning)
        self._writes_apart = agent in _WRITES_APART or any(
            0 <= _count(step, "prompt_tokens") - _count(step, "cached_tokens") < (count or 0)
            for step, count in zip(steps, writes, strict=True)
        )
        self._reasoning_apart = agent in _REASONING_APART or any(
            _count(step, "completion_tokens") < count
            for step, count in zip(steps, reasoning, strict=True)
        )

    def in_step(self, metrics: Record) -> dict[str, float]:
        return self._spent(metrics, _extra(metrics, _CACHE_WRITES), _extra(metrics, _REASONING))

    def in_all(self, final: Record) -> dict[str, float]:
        """Most writers total only the format's own fields, so the steps give the rest."""
        totals = {key.removeprefix("total_"): value for key, value in final.items()}
        writes = _extra(totals, _CACHE_WRITES)
        if writes is None and "prompt_tokens" in totals:
            writes = self._writes
        return self._spent(totals, writes, _extra(totals, _REASONING) or self._reasoning)

    def _spent(
        self, metrics: Record, writes: int | None, reasoning: int | None
    ) -> dict[str, float]:
        spent = values.tokens(
            metrics.get("prompt_tokens"),
            metrics.get("cached_tokens"),
            None if self._writes_apart else writes,
            metrics.get("completion_tokens"),
            includes_cache=True,
        )
        if self._reasoning_apart and "output" in spent:
            spent["output"] += reasoning or 0
        cost = values.amount(metrics.get("cost_usd"))
        return spent | values.known(cache_write=writes, cost_usd=cost)


def _count(metrics: Record, key: str) -> int:
    return values.count(metrics.get(key)) or 0


def _extra(metrics: Record, keys: tuple[str, ...]) -> int | None:
    extra = record(metrics.get("extra"))
    given = (values.count(extra.get(f"total_{key}", extra.get(key))) for key in keys)
    return next((count for count in given if count is not None), None)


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
        tokens = _Tokens(name(agent.get("name")), [record(step.get("metrics")) for step in steps])
        for step, calls in zip(steps, _model_calls(steps), strict=True):
            time = values.moment(step.get("timestamp"))
            for event in _events(step, calls, tokens):
                yield replace(event, time=time, delegated=_is_delegated(step))
        totals = tokens.in_all(record(line.get("final_metrics")))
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


def _events(step: Record, calls: int, tokens: _Tokens) -> Iterator[LogEvent]:
    said = values.prose(step.get("message"))
    if step.get("source") == "user" and said:
        yield Message("user", said)
    if step.get("source") == "agent":
        if calls:
            yield Turn(name(step.get("model_name")), calls)
        yield LoggedUsage(tokens.in_step(record(step.get("metrics"))))
        if said:
            yield Message("assistant", said)
    for call in records(step.get("tool_calls")):
        yield tool_call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    for result in records(record(step.get("observation")).get("results")):
        if output := values.prose(result.get("content")):
            yield LoggedToolResult(name(result.get("source_call_id")), output)


def _own_steps(line: Record) -> list[Record]:
    return [step for step in records(line.get("steps")) if not step.get("is_copied_context")]
