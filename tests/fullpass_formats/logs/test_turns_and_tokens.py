"""Logs whose turns or tokens are easy to miscount."""

import json
from pathlib import Path

import pytest

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.logs.summary import summarise_log
from fullpass_formats.runs.effort import caps_checked, over_cap
from tests import harness_logs as made
from tests.harness_logs import at, claude_reply, claude_session, lines, says, uses

FIXTURES = Path(__file__).parents[2] / "fixtures/logs"


def fixture(name):
    return summarise_log(FIXTURES / name, name)


@pytest.fixture
def read(tmp_path):
    def summary(*records):
        (tmp_path / "log").write_text(lines(*records))
        return summarise_log(tmp_path / "log", "log")

    return summary


def test_a_cursor_log_is_not_taken_for_claude_codes():
    summary = fixture("cursor-stream.jsonl")
    assert summary.session.harness == "Cursor"
    assert summary.model == "example-model"
    assert summary.effort.fresh_input == 4000
    assert summary.effort.output == 300
    assert summary.effort.tool_calls == {"inspection": 1, "execution": 1}


def test_streamed_chunks_are_not_turns():
    effort = fixture("cursor-partial.jsonl").effort
    assert effort.turns is None
    assert over_cap(effort, Caps(turns=10)) is None


def test_a_stream_that_only_resembles_claude_codes_names_no_harness(read):
    reply = {"role": "assistant", "content": [says("Hm.")], "usage": {"output_tokens": 1}}
    summary = read(*[{"type": "assistant", "session_id": "s", "message": reply}] * 3)
    assert summary.session.harness == ""
    assert summary.effort.turns == 1


def test_sub_agents_tokens_come_from_the_totals_that_the_cost_covers():
    summary = fixture("claude-model-usage.jsonl")
    assert summary.effort.output == 3100
    assert summary.effort.fresh_input == 5200
    assert summary.effort.turns == 2
    assert not summary.omits_sub_agents


def test_the_totals_of_a_session_with_two_prompts_are_not_added_together(read):
    def result(output):
        usage = {"model-a": {"inputTokens": 1, "outputTokens": output}}
        return {"type": "result", "num_turns": 1, "modelUsage": usage}

    log = [claude_reply(1, says("a")), result(100), claude_reply(2, says("b")), result(250)]
    assert read(*log).effort.output == 250


def test_a_log_that_lacks_its_sub_agents_says_so(read):
    assert read(claude_reply(1, uses("Task", prompt="Search."))).omits_sub_agents


def test_what_a_fork_copied_from_its_parent_is_not_counted(read):
    copied = [line | {"forkedFrom": {"sessionId": "parent"}} for line in claude_session(5)]
    assert read(*copied, claude_reply(9, says("Done."))).effort.turns == 1


@pytest.mark.parametrize(("total", "output"), [(84, 8), (85, 10)])
def test_opencodes_reasoning_counts_once(read, total, output):
    log = json.loads(json.dumps(made.opencode_stream()))
    for line in log:
        line["part"].get("tokens", {})["total"] = total
    assert read(*log).effort.output == output


def test_steps_without_metrics_leave_the_turns_unknown_and_the_cap_unchecked():
    effort = fixture("atif-one-metered-step.json").effort
    assert effort.turns is None
    assert effort.output == 1200
    assert not caps_checked(effort.model_copy(update={"has_log": True}), Caps(turns=10))


def atif_step(second, **fields):
    call = {"tool_call_id": "c", "function_name": "bash", "arguments": {}}
    return {"source": "agent", "timestamp": at(second), "tool_calls": [call], **fields}


METERED = {"metrics": {"prompt_tokens": 1, "completion_tokens": 1}}


@pytest.mark.parametrize(
    ("steps", "turns"),
    [
        ([atif_step(0), atif_step(9)], 2),
        ([atif_step(0, **METERED), atif_step(0), atif_step(9, **METERED)], 2),
        ([atif_step(0, tool_calls=[]), atif_step(3, **METERED)], 1),
        ([atif_step(0, llm_call_count=4, **METERED), atif_step(9, llm_call_count=0)], 4),
        ([atif_step(0, **METERED), atif_step(9), atif_step(18, **METERED)], None),
    ],
)
def test_the_turns_of_a_trajectory(read, steps, turns):
    assert read(made.atif_trajectory() | {"steps": steps}).effort.turns == turns


def test_a_gemini_message_that_is_saved_again_counts_once(read):
    session = made.gemini_session()
    prompt, first, second = session.pop("messages")
    early = first | {"tokens": None, "toolCalls": []}
    rewritten = read(session, prompt, early, first, first, {"$set": {"summary": "s"}}, second)
    assert rewritten.effort == read(made.gemini_session()).effort


def test_geminis_summary_gives_tokens_and_no_turns(read):
    def model(prompt):
        tokens = {"prompt": prompt, "cached": 10, "candidates": 5, "thoughts": 2}
        return {"api": {"totalRequests": 3}, "tokens": tokens}

    summary = read({"response": "Done.", "stats": {"models": {"a": model(20), "b": model(900)}}})
    assert summary.model == "b"
    assert summary.effort.tokens == 934
    assert summary.effort.turns is None


def test_a_bare_list_of_mini_swe_agents_messages_is_read(read):
    messages = made.mini_trajectory()["messages"]
    messages[0]["content"] = "Put each command in a mswea_bash_command block."
    assert read(messages).effort.turns == 2


@pytest.mark.parametrize("name", ["opencode-extra-tokens.jsonl", "atif-extra-tokens.json"])
def test_a_trajectory_has_the_tokens_of_the_log_that_it_was_made_from(name):
    summary = fixture(name)
    assert summary.effort.fresh_input == 30
    assert summary.effort.cache_write == 27_000
    assert summary.effort.output == 3000
    assert summary.day == "2026-09-21"


def test_codex_counts_cache_writes_and_reasoning_within_its_totals(read):
    extra = {"cache_write_input_tokens": 30, "reasoning_output_tokens": 5}
    metrics = {"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 20, "extra": extra}
    steps = [{"source": "agent", "message": "Done.", "metrics": metrics}]
    effort = read(
        {"schema_version": "ATIF-v1.7", "agent": {"name": "codex"}, "steps": steps}
    ).effort
    assert effort.cache_write == 30
    assert effort.tokens == 120
