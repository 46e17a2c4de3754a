import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.limits import Limits
from fullpass_formats.logs.events import LoggedToolCall, Message
from fullpass_formats.logs.reader import LogReader, read_events
from fullpass_formats.logs.summary import LogSummary, summarise_log
from fullpass_formats.logs.timeline import steps_of, timeline_page
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort, caps_checked, over_cap
from tests import harness_logs as made
from tests.harness_logs import claude_line, claude_reply, claude_session, lines, says

REAL = Path(__file__).parents[4] / "shared/data/harness-logs"
needs_real_logs = pytest.mark.skipif(not REAL.is_dir(), reason="The captured logs are not here.")
EXAMPLES = {
    "claude": claude_session(),
    "qwen": made.qwen_stream(),
    "rollout": made.codex_rollout(),
    "exec": made.codex_exec(),
    "opencode": made.opencode_stream(),
    "atif": [made.atif_trajectory()],
    "cursor": made.cursor_stream(),
    "gemini session": [made.gemini_session()],
    "gemini stream": made.gemini_stream(),
    "mini": [made.mini_trajectory()],
}
READ_ONE = {"inspection": 1}
FIGURES = ("turns", "fresh_input", "cache_read", "cache_write", "output", "cost_usd", "seconds")


@pytest.fixture
def read(tmp_path):
    def summary(content, **options):
        file = tmp_path / "log"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return summarise_log(file, "logs/a.jsonl", **options)

    return summary


def warnings(summary):
    return [warning.message for warning in summary.flaws.warnings("log")]


def figures(summary):
    return tuple(getattr(summary.effort, figure) for figure in FIGURES)


@pytest.mark.parametrize(
    ("example", "harness", "model", "expected", "tools"),
    [
        ("claude", "Claude Code", "model-a", (2, 20, 200, 40, 10, None, 20), {"execution": 2}),
        ("qwen", "Qwen Code", "model-q", (2, 90, 160, None, 10, None, None), {"inspection": 1}),
        (
            "rollout",
            "Codex",
            "model-c",
            (2, 110, 140, None, 15, None, 9),
            {"execution": 1, "modification": 1},
        ),
        ("exec", "Codex", "", (None, 60, 40, None, 10, None, None), {"execution": 1}),
        ("opencode", "opencode", "", (2, 100, 60, 0, 10, 0.75, 5), {"modification": 1}),
        ("atif", "example-agent", "", (1, 60, 40, None, 10, 0.5, 7), {"execution": 1}),
        ("cursor", "Cursor", "model-u", (2, 400, 50, 0, 30, None, 9), {"execution": 1}),
        ("gemini session", "Gemini CLI", "model-g", (2, 120, 80, None, 30, None, 8), READ_ONE),
        ("gemini stream", "Gemini CLI", "model-g", (2, 120, 80, None, 30, None, 8), READ_ONE),
        ("mini", "mini-swe-agent", "model-m", (3, 120, 80, None, 20, 0.75, 4), {"execution": 2}),
    ],
)
def test_each_format_is_recognised_and_counted(read, example, harness, model, expected, tools):
    summary = read(lines(*EXAMPLES[example]))
    assert (summary.session.harness, summary.model) == (harness, model)
    assert (figures(summary), summary.effort.tool_calls) == (expected, tools)


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_messy_log_counts_as_the_clean_one(read, example):
    records = EXAMPLES[example]
    clean = lines(*records)
    forms = [
        f"[warn] starting\n\n{clean}Killed\n[1, 2]\n{clean[:30]}",
        clean.replace("\n", "\r\n").encode("utf-16"),
        clean.encode("utf-8-sig") + b"\xff\xfe\x00\n",
        json.dumps(records if len(records) > 1 else records[0], indent=2),
    ]
    assert [read(form).effort for form in forms] == [read(clean).effort] * len(forms)


@pytest.mark.parametrize("example", EXAMPLES)
def test_numbers_in_quotes_count_as_numbers(read, example):
    quoted = json.loads(json.dumps(EXAMPLES[example]), parse_int=str, parse_float=str)
    summary = read(lines(*quoted))
    assert (summary.effort, warnings(summary)) == (read(lines(*EXAMPLES[example])).effort, [])


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("spelling", ["1,000", "1.000", "-5"])
def test_no_figure_is_lost_without_a_warning(read, example, indent, spelling):
    # The second line of a Claude Code message would make up for the first.
    records = json.loads(json.dumps(EXAMPLES[example][: 2 if example == "claude" else None]))
    clean, checked = read(lines(*records)).effort, 0
    for holder, key in list(slots(records)):
        if type(number := holder[key]) is int and key != "timestamp":
            holder[key] = spelling
            text = json.dumps(records, indent=indent) if indent else lines(*records)
            holder[key], summary = number, read(text)
            if summary.effort != clean:
                line = text[: text.index(f'"{spelling}"')].count("\n") + 1
                assert f'Line {line} gives "{key}" as "{spelling}"' in warnings(summary)[0]
                checked += 1
    assert checked


def test_damaged_json_lines_get_a_warning_and_plain_lines_none(read):
    clean = lines(*claude_session())
    assert warnings(read(f"[warn] starting\n\n{clean}Killed\n[1/2] done\n")) == []
    (warning,) = warnings(read(f"starting\n\n{clean[:30]}\n{clean}{clean[:40]}"))
    assert warning.startswith("Line 3 is not valid JSON. It and 1 more like it were skipped")


def test_a_json_line_past_the_limit_gets_a_warning(read):
    log = lines(claude_reply(1, says("a")), claude_reply(2, says("b" * 5000))) + "{\n"
    long, damaged = warnings(read(log, limits=Limits(json_bytes=1024)))
    assert long.startswith("Line 2 is over 1 KiB")
    assert damaged.startswith("Line 3 ")


def test_the_refusal_of_a_damaged_document_names_the_line(read):
    text = json.dumps(made.atif_trajectory(), indent=2).replace('"a1"', "a1")
    with pytest.raises(InvalidInput, match="Line 4 is not valid JSON"):
        read(f"\n{text}")


def test_a_result_line_replaces_the_sum_and_a_crashed_one_does_not(read):
    usage = {"input_tokens": 20, "output_tokens": 400}
    result = {"type": "result", "duration_ms": 21500, "total_cost_usd": 0.25, "usage": usage}
    assert figures(read(lines(*claude_session(), result))) == (2, 20, 200, 40, 400, 0.25, 21.5)
    crashed = {"type": "result", "total_cost_usd": 0, "usage": dict.fromkeys(usage, 0)}
    assert figures(read(lines(*claude_session(), crashed))) == (2, 20, 200, 40, 10, None, 20)


def test_each_session_in_a_log_adds_its_own_cost(read):
    results = [{"type": "result", "session_id": name, "total_cost_usd": 0.25} for name in "ab"]
    assert read(lines(*claude_session(), *results)).effort.cost_usd == 0.5


def test_a_later_line_of_a_message_may_raise_its_usage(read):
    log = lines(claude_reply(1, says("a"), output=1), claude_reply(1, says("b"), output=90))
    assert figures(read(log))[:5] == (1, 10, 100, 20, 90)


def test_sub_agents_cost_tokens_but_take_no_turns_and_name_no_model(read):
    helpers = [claude_reply(n, says("a"), model="small", isSidechain=True) for n in (7, 8, 9)]
    notice = claude_reply(10, says("No response requested."), model="<synthetic>")
    summary = read(lines(*claude_session(1), *helpers, notice))
    assert (summary.model, summary.effort.turns, summary.effort.tokens) == ("model-a", 1, 540)


def test_waiting_for_the_next_prompt_takes_no_time(read):
    later = [claude_line("user", "Go on.", 3000), claude_reply(9, says("Done."), 3004)]
    assert read(lines(*claude_session(), *later)).effort.seconds == 24


def test_a_resumed_codex_session_may_start_its_total_anew(read):
    assert figures(read(lines(*made.codex_rollout() * 2)))[:5] == (4, 220, 280, None, 30)


@pytest.mark.parametrize("absurd", [-1, 10**30, float("nan"), "many", True, 1.5, [3]])
def test_an_absurd_number_is_unknown(read, absurd):
    effort = read(lines(claude_reply(1, says("a"), output=absurd))).effort
    assert (effort.fresh_input, effort.output, effort.tokens) == (10, None, None)


@pytest.mark.parametrize(
    "content", ["", "plain text", '{"type": "x"}', "[" * 100_000, lines(claude_line("user", "Hi"))]
)
def test_what_is_no_log_is_refused_by_name(read, content):
    with pytest.raises(InvalidInput, match=r"logs/a\.jsonl: This "):
        read(content)


def test_a_log_can_be_followed_line_by_line():
    reader, summary, turns, events = LogReader(), LogSummary(), [], []
    for line in lines(*made.codex_rollout()).splitlines():
        for event in reader.feed(line):
            summary.add(event)
            events.append(event)
        turns.append(summary.turns)
    assert turns == [0] * 5 + [1] * 5 + [2] * 2
    session = summary.session
    assert (session.session_id, session.git_commit) == ("c1", "abc123")
    assert (session.working_folder, session.harness_version) == ("/app", "0.140.0")
    assert [e.text for e in events if isinstance(e, Message)] == ["Count.", "Done."]
    calls = [e.input for e in events if isinstance(e, LoggedToolCall)]
    assert calls == [{"cmd": "ls"}, {"input": "+one"}]


def test_memory_does_not_grow_with_a_log_or_its_lines(tmp_path):
    file = tmp_path / "log"
    replies = (claude_reply(number, says("x" * 50_000)) for number in range(100))
    file.write_text("y" * 5_000_000 + "\n" + lines(*replies))
    tracemalloc.start()
    try:
        summary = summarise_log(file, "log", Limits(json_bytes=100_000))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert summary.turns == 100
    assert peak < 2_000_000


def test_only_a_known_figure_past_its_cap_is_over():
    caps = Caps(seconds=10800, turns=120)
    assert over_cap(Effort(source="parsed", turns=120, seconds=10800), caps) is None
    assert "121 turns (the cap is 120)" in over_cap(Effort(source="parsed", turns=121), caps)
    assert "10,800.5 seconds" in over_cap(Effort(source="declared", seconds=10800.5), caps)
    assert not caps_checked(Effort(source="parsed", has_log=True, turns=3), caps)
    assert not caps_checked(Effort(source="declared", turns=3, seconds=1), caps)
    assert caps_checked(Effort(source="declared", has_log=True, turns=3, seconds=1), caps)
    assert caps_checked(None, Caps())


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["\ud800\x00", 10**12, 10**400, "0001-01-01T00:00:00+23:00", "result"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@st.composite
def damaged_logs(draw):
    records = json.loads(json.dumps(draw(st.sampled_from(list(EXAMPLES.values())))))
    places = list(slots(records))
    for _ in range(draw(st.integers(1, 8))):
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        holder[key] = draw(JUNK)
    return lines(*records).encode()


@settings(max_examples=300, deadline=None, suppress_health_check=list(HealthCheck))
@given(damaged_logs() | st.binary() | st.binary().map(lambda tail: b"\xff\xfe" + tail))
def test_no_log_raises_anything_but_a_refusal(read, content):
    try:
        summary = read(content)
    except InvalidInput:
        return
    effort = summary.effort
    assert b"\0" not in "".join(warnings(summary)).encode()
    assert Effort.model_validate_json(effort.model_dump_json()) == effort
    steps, _ = timeline_page(steps_of(read_events(io.BytesIO(content), "log")), 1, str)
    assert b"\0" not in "".join(step.title + step.text for step in steps).encode()


@needs_real_logs
@pytest.mark.parametrize(
    ("name", "model", "turns", "tokens"),
    [
        ("codex-session-rollout/astropy__astropy-12907.baseline.jsonl", "gpt-5.5", 20, 1_191_358),
        ("codex-session-rollout/astropy__astropy-13033.baseline.jsonl", "gpt-5.5", 31, 2_146_820),
        ("codex-exec-json/daydream-golden.jsonl", "", None, 52_326),
        ("opencode/opencode_stream_success.jsonl", "", 2, 43_976),
        ("opencode/opencode_stream_error.jsonl", "", 1, None),
        ("atif/harbor-golden/harbor_terminus2_summarization.json", "gpt-4o", 7, 8832),
        ("atif/harbor-golden/harbor_terminus2_sub_answers.json", "gpt-4o", 1, 820),
        ("atif/harbor-golden/harbor_terminus2_continuation.json", "gpt-4o", None, None),
        ("atif/harbor-golden/harbor_openhands.json", "", 2, 300),
    ],
)
def test_captured_logs(name, model, turns, tokens):
    summary = summarise_log(REAL / name, name)
    assert (summary.model, summary.effort.turns, summary.effort.tokens) == (model, turns, tokens)
    assert warnings(summary) == []


@needs_real_logs
@pytest.mark.parametrize(
    ("task", "turns"), [("astropy__astropy-13398", 21), ("django__django-10554", 64)]
)
def test_captured_claude_code_sessions_count_each_message_once(task, turns):
    file = REAL / f"claude-code/{task}.baseline.jsonl"
    records = map(json.loads, file.read_text().splitlines())
    usages = {
        r["message"]["id"]: r["message"]["usage"] for r in records if r["type"] == "assistant"
    }
    effort = summarise_log(file, task).effort
    assert effort.turns == turns
    assert effort.output == sum(usage["output_tokens"] for usage in usages.values())
    assert effort.cache_read == sum(usage["cache_read_input_tokens"] for usage in usages.values())


@needs_real_logs
def test_captured_claude_code_stream_messages(read):
    folder = REAL / "claude-code/stream-json-messages"
    names = ("system_message", "assistant_message", "user_message", "result_success")
    summary = read(lines(*(json.loads((folder / f"{name}.json").read_text()) for name in names)))
    assert summary.session.harness_version == "2.1.3"
    # The tokens are those of `modelUsage`, which the cost covers too.
    assert figures(summary) == (1, 38, 28775, 31159, 765, 0.24722425, 8.722)
