"""The Agent Trajectory Interchange Format, which Harbor writes: one JSON document."""

from collections.abc import Iterator
from dataclasses import replace

from fullpass_formats.logs import values
from fullpass_formats.logs.events import Event, Message, Session, ToolResult, Totals, Turn, Usage
from fullpass_formats.logs.tools import tool_call
from fullpass_formats.logs.values import Record, name, record, records


class Atif:
    @staticmethod
    def recognises(line: Record) -> bool:
        return name(line.get("schema_version")).upper().startswith("ATIF")

    @staticmethod
    def figure_holders(line: Record) -> Iterator[object]:
        by_step = (step.get("metrics") for step in _own_steps(line))
        for metrics in (*by_step, line.get("final_metrics")):
            yield from (metrics, record(metrics).get("extra"))

    def read(self, line: Record) -> Iterator[Event]:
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
        # Some writers split one reply into several steps, and give only one of them the metrics.
        metered = any(step.get("metrics") for step in steps)
        for step in steps:
            time = values.moment(step.get("timestamp"))
            delegated = bool(record(step.get("extra")).get("is_sidechain"))
            for event in _events(step, metered):
                yield replace(event, time=time, delegated=delegated)
        totals = _spent(record(line.get("final_metrics")), "total_")
        if any(totals.values()):
            yield Totals(totals)


def _events(step: Record, metered: bool) -> Iterator[Event]:
    said = values.prose(step.get("message"))
    if step.get("source") == "user" and said:
        yield Message("user", said)
    if step.get("source") == "agent":
        if step.get("metrics") or not metered:
            yield Turn(name(step.get("model_name")))
            yield Usage(_spent(record(step.get("metrics")), ""))
        if said:
            yield Message("assistant", said)
    for call in records(step.get("tool_calls")):
        yield tool_call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    for result in records(record(step.get("observation")).get("results")):
        if output := values.prose(result.get("content")):
            yield ToolResult(name(result.get("source_call_id")), output)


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
