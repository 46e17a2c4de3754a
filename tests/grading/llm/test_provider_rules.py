"""Whole conversations through the real SDKs, against a server that holds each provider's rules."""

import json
from dataclasses import replace

import pytest

from grading.faults import ContentFiltered, JudgeUnavailable, RequestRefused
from grading.judging.conversation import Conversation
from grading.judging.tools.tool_specs import JUDGE_TOOLS
from grading.llm.clients import connect
from grading.llm.messages import ContextOverflow, Image, ToolResult, UserMessage
from tests.scripted_model import (
    AZURE_DEPLOYMENT,
    KEY,
    Answer,
    RawResponse,
    bad_request,
    call,
    refusal,
    say,
    scripted_model,
)

HELLO = [UserMessage(["Hello"])]
MODELS = [
    ("openai", "gpt-6-astra"),
    ("responses", "gpt-4.1"),
    ("openai", "gemini-3-pro"),
    ("openai", "deepseek-v4-pro"),
    ("openai", "kimi-k3"),
    ("openai", "anthropic/claude-fable-5.1"),
    ("anthropic", "claude-fable-5-1"),
    ("anthropic", "kimi-k3"),
]


def converse(endpoint, opening=lambda characters: ["e" * characters], on_usage=lambda _: None):
    """Each tool's result is 1,000 characters and a picture."""
    talk = Conversation(connect(endpoint), "Judge.", opening, 4000, lambda: None, on_usage, bool)
    return talk.with_tools(
        JUDGE_TOOLS, lambda c: ToolResult(c.id, ["r" * 1000, Image(b"p")]), 9, str
    )


def steps(count, refuse=lambda request: None):
    def script(request):
        answer = call("screenshot") if request.turn < count else call("submit_findings")
        return refuse(request) or answer

    return script


@pytest.mark.parametrize(("provider", "name"), MODELS)
def test_a_conversation_with_tools_and_a_rejected_answer_is_accepted(provider, name):
    answers = [[call("screenshot"), call("reload")], say("No call."), call("reload")]
    script = [*answers, call("submit_findings")]
    with scripted_model(lambda request: script[request.turn]) as server:
        assert converse(server.endpoint(provider, name=name)) == "{}"
    assert server.requests[-1].images == 3
    # A server may be asked the wrong way at first, but never once it has answered.
    assert len(server.refusals) == {"gpt-6-astra": 2, "gpt-4.1": 1}.get(name, 0)


@pytest.mark.parametrize(("provider", "name"), MODELS)
@pytest.mark.parametrize("room", [7500, 4500], ids=["old results", "the opening too"])
def test_shedding_leaves_a_history_that_the_provider_accepts(provider, name, room):
    def overflow(request):
        return len(request.text) > room - 1000 * (request.turn > 2) and bad_request(
            "prompt is too long"
        )

    with scripted_model(steps(5, overflow)) as server:
        assert converse(server.endpoint(provider, name=name)) == "{}"
    assert "Removed to save room" in server.requests[-1].text
    assert "r" * 1000 in server.requests[-1].last_text
    assert not [
        words for words in server.refusals if "signature" in words or "reasoning_c" in words
    ]


@pytest.mark.parametrize(
    ("provider", "name", "state"),
    [
        ("anthropic", "claude-fable-5-1", '"type": "thinking"'),
        ("openai", "anthropic/claude-fable-5.1", "reasoning_details"),
        ("responses", "gpt-6-astra", '"sealed"'),
        ("openai", "deepseek-v4-pro", "Hmm."),
    ],
)
def test_reasoning_comes_back_while_the_history_is_unchanged(provider, name, state):
    with scripted_model(steps(3)) as server:
        converse(server.endpoint(provider, name=name))
    assert json.dumps(server.requests[-1].body).count(state) == 3


def test_openais_own_service_is_called_through_responses():
    with scripted_model(lambda _: say("Hi")) as server:
        client = connect(server.endpoint(name="gpt-6-astra", url=None))
        client._sdk.base_url = f"{server.url}/v1"
        assert client.ask("s", HELLO).text == "Hi"
    assert server.requests[0].provider == "responses"
    assert server.refusals == []


@pytest.mark.parametrize("route", ["", "/chat/completions"])
@pytest.mark.parametrize(("name", "api"), [("gpt-4.1", "openai"), ("gpt-6-astra", "responses")])
def test_azure_gets_its_query_and_its_header(route, name, api):
    with scripted_model(steps(1)) as server:
        url = f"{server.url}{AZURE_DEPLOYMENT}{route}?api-version=2025-04-01-preview"
        assert converse(server.endpoint(name=name, url=url)) == "{}"
    assert server.requests[-1].provider == api


def test_foundry_gets_the_key_in_its_own_header():
    def foundry(request):
        accepted = request.headers["x-api-key"] == KEY and "Authorization" not in request.headers
        return say("Hi") if accepted else bad_request("Access denied.", 401)

    with scripted_model(foundry) as server:
        assert connect(server.endpoint("anthropic")).ask("s", HELLO).text == "Hi"


@pytest.mark.parametrize(
    ("provider", "field", "value"),
    [
        ("openai", "reasoning_effort", "low"),
        ("responses", "reasoning", {"effort": "low"}),
        ("anthropic", "output_config", {"effort": "low"}),
    ],
)
def test_the_effort_is_sent_only_when_set(provider, field, value):
    with scripted_model(lambda _: say("Hi")) as server:
        for effort in ("low", ""):
            connect(server.endpoint(provider, effort=effort)).ask("s", HELLO)
    assert [request.body.get(field) for request in server.requests] == [value, None]


@pytest.mark.parametrize(
    ("words", "most", "caps"),
    [
        ("max_tokens is too large: 32000.", 16_384, [32_000, 16_000]),
        ("The valid range of max_tokens is [1, 4096]", 4096, [32_000, 16_000, 8000, 4000]),
        ("maximum context length is 9000 (9 in the completion)", 9000, [32_000, 16_000, 8000]),
    ],
)
def test_the_reply_cap_comes_down_for_a_model_that_cannot_write_so_much(words, most, caps):
    with scripted_model(
        lambda request: bad_request(words) if request.body["max_tokens"] > most else say("Hi")
    ) as server:
        assert connect(server.endpoint()).ask("s", HELLO).text == "Hi"
    assert [request.body["max_tokens"] for request in server.requests] == caps


def test_a_limit_on_tokens_a_minute_leaves_the_reply_cap_alone():
    words = "This would exceed your organization's rate limit of 8,000 output tokens per minute."
    with scripted_model(lambda _: bad_request(words, 429)) as server:
        client = connect(server.endpoint("anthropic"))
        with pytest.raises(JudgeUnavailable):
            client.ask("s", HELLO)
    assert {request.body["max_tokens"] for request in server.requests} == {32_000}


def test_deepseek_gets_a_schema_in_its_prompt():
    schema = {"type": "object", "properties": {"cause": {"type": "string"}}}
    with scripted_model(lambda _: say("{}")) as server:
        client = connect(server.endpoint(name="deepseek-v4-pro"))
        assert client.ask("s", HELLO, schema=schema).text == "{}"
    assert json.dumps(schema) in server.requests[-1].system


@pytest.mark.parametrize(("room", "is_judged"), [(4500, True), (1500, False)])
def test_the_opening_gives_way_to_the_newest_result(room, is_judged):
    script = steps(2, lambda r: len(r.text) > room and bad_request("prompt is too long"))
    with scripted_model(script) as server:
        if is_judged:
            converse(server.endpoint())
        else:
            with pytest.raises(RequestRefused, match="too small"):
                converse(server.endpoint())
    assert all("r" * 1000 in request.last_text for request in server.requests if request.turn)


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ('This model requires moderation. Your input was flagged for "x"', ContentFiltered),
        ("Blocked by the gateway's firewall.", RequestRefused),
    ],
)
def test_a_403_after_an_answer_is_not_a_wrong_key(words, fault):
    script = steps(5, lambda request: request.turn and bad_request(words, 403))
    with scripted_model(script) as server, pytest.raises(fault):
        converse(server.endpoint())


def test_a_reply_that_broke_the_schema_is_discarded_with_its_calls():
    broken = Answer(calls=[("submit_findings", {"half": 1})], ending="malformed")
    with scripted_model(lambda r: call("submit_findings") if r.turn else broken) as server:
        assert converse(server.endpoint("anthropic")) == "{}"


def test_an_error_inside_a_successful_response_is_an_outage():
    failed = {
        "status": "failed",
        "error": {"code": "server_error", "message": "Oops"},
        "output": [],
    }
    with scripted_model(lambda _: RawResponse(200, {}, failed)) as server:
        client = connect(server.endpoint("responses"))
        with pytest.raises(JudgeUnavailable):
            client.ask("s", HELLO)


@pytest.mark.parametrize(
    ("prompt", "reported", "was_cut"),
    [
        ("word " * 9000, 4096, True),
        ("word " * 9000, 3333, True),
        ("w" * 40_000, 2050, True),
        ("word " * 4000, 4096, False),
        ("=" * 40_000, 1500, False),
        ("word " * 9000, 0, False),
    ],
    ids=["a window", "fewer than its words", "half a window", "it fits", "it packs", "no count"],
)
def test_a_prompt_that_was_silently_cut_is_noticed(prompt, reported, was_cut):
    with scripted_model(lambda _: Answer("Hi", prompt_tokens=reported)) as server:
        client = connect(server.endpoint())
        if was_cut:
            with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
                client.ask("s", [UserMessage([prompt])])
        else:
            assert client.ask("s", [UserMessage([prompt])]).text == "Hi"


def test_an_answer_from_a_server_that_dropped_early_messages_is_paid_for_and_not_used():
    counts, paid = iter([3000, 3500, 2900, 3100]), []
    script = steps(2)
    with scripted_model(lambda r: replace(script(r), prompt_tokens=next(counts))) as server:
        converse(server.endpoint(), on_usage=paid.append)
    assert len(paid) == 4
    assert "Removed to save room" in server.requests[-1].text


@pytest.mark.parametrize(
    "words",
    [
        "Exceeded maximum number of images (2) allowed in the request.",
        "At most 2 image(s) may be provided in one prompt.",
        "An error that nobody has seen before.",
    ],
)
def test_older_results_are_shed_where_that_helps(words):
    with scripted_model(steps(5, lambda r: r.images > 2 and bad_request(words))) as server:
        assert converse(server.endpoint()) == "{}"
    assert "r" * 1000 in server.requests[-1].last_text


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("At most 1 image(s) may be provided in one prompt.", RequestRefused),
        ("An error about reasoning_effort that nobody has seen before.", RequestRefused),
        ("The prompt triggered our content management policy.", ContentFiltered),
        ("Invalid prompt: we've limited access to this content for safety.", ContentFiltered),
    ],
)
def test_otherwise_the_task_waits_for_a_maintainer_with_the_providers_words(words, fault):
    script = steps(5, lambda request: request.turn > 1 and bad_request(f"{words} {KEY}"))
    with scripted_model(script) as server, pytest.raises(fault) as raised:
        converse(server.endpoint())
    assert raised.value.waits_for_maintainer
    assert words in raised.value.detail
    assert KEY not in raised.value.detail
    assert words not in str(raised.value)
    assert len(server.requests) == (3 if fault is ContentFiltered else 4)


def test_a_model_that_keeps_refusing_is_not_asked_again_and_again():
    with scripted_model(lambda _: refusal()) as server, pytest.raises(ContentFiltered):
        converse(server.endpoint())
