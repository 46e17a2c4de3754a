"""Both real SDKs against the scripted server."""

import json
import threading
import time
import traceback

import pytest

from fullpass_formats.grades.results import Usage
from grading.faults import JudgeMisconfigured, JudgeUnavailable
from grading.llm.clients import connect
from grading.llm.endpoint import RETRIES, Endpoint, key_for
from grading.llm.messages import (
    ContextOverflow,
    Image,
    Reply,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from tests.scripted_model import (
    KEY,
    PROVIDERS,
    RawResponse,
    call,
    cut_off,
    garbage,
    http_error,
    refusal,
    say,
    scripted_model,
)

HELLO = [UserMessage(["Hello"])]
LOOK = ToolSpec("look", "Look at the page.", {"type": "object", "properties": {}})


@pytest.fixture(params=[*PROVIDERS, "responses"])
def provider(request):
    return request.param


def exchange(provider, answers, messages=HELLO, endpoint=None, **options):
    remaining = iter(answers)
    with scripted_model(lambda _: next(remaining)) as server:
        client = connect(server.endpoint(provider, **endpoint or {}))
        return client.ask("Be fair.", messages, **options), server.requests


def test_a_reply_comes_with_its_tokens_apart(provider):
    reply, [request] = exchange(provider, [say("Hi")])
    assert (reply.text, reply.ending) == ("Hi", "complete")
    assert reply.usage == Usage(fresh_input=100, cache_read=40, cache_write=10, output=20)
    assert (request.system, request.text, request.model) == ("Be fair.", "Hello", "scripted")
    assert KEY in str(request.headers)


@pytest.mark.parametrize("sees_images", [True, False])
def test_tool_results_go_back_with_their_images(provider, sees_images):
    reply, _ = exchange(provider, [[call("look", at="top"), call("look")]], tools=[LOOK])
    first, second = reply.tool_calls
    assert (first.name, json.loads(first.arguments)) == ("look", {"at": "top"})
    results = [ToolResult(first.id, ["Seen", Image(b"png")]), ToolResult(second.id, [""], True)]
    _, [request] = exchange(
        provider, [say("ok")], [*HELLO, reply, *results], {"sees_images": sees_images}, tools=[LOOK]
    )
    assert (request.turn, request.tool_names, request.images) == (1, ["look"], sees_images)
    assert "Seen" in request.last_text
    assert ("cannot see images" in request.last_text) != sees_images
    if provider == "openai":
        sent = request.body["messages"][3:]
        assert [each["role"] for each in sent] == ["tool", "tool"] + ["user"] * sees_images
        assert all(isinstance(each["content"], str) for each in sent[:2])


def test_a_cut_off_reply_and_a_refusal_are_marked(provider):
    assert exchange(provider, [cut_off("Half")])[0].ending == "cut_off"
    assert exchange(provider, [refusal()])[0].ending == "refused"


def test_broken_history_is_still_sendable(provider):
    broken = Reply("", [ToolCall("c1", "look", '{"at": ')])
    history = [*HELLO, Reply(""), *HELLO, broken, ToolResult("c1", ["half \ud83d"])]
    _, [request] = exchange(provider, [say("ok")], history)
    assert request.last_text == "half ?"
    assert "[empty]" in request.text
    assert '\\"at' not in json.dumps(request.body)


def test_retry_after_is_obeyed(provider):
    times, answers = [], iter([http_error(429, {"Retry-After": "0.8"}), http_error(529), say("Hi")])
    with scripted_model(lambda _: times.append(time.monotonic()) or next(answers)) as server:
        assert connect(server.endpoint(provider)).ask("s", HELLO).text == "Hi"
    assert times[1] - times[0] >= 0.8


@pytest.mark.parametrize("status", [429, 500, 529])
def test_an_outage_is_retried_only_so_often(provider, status):
    with scripted_model(lambda _: http_error(status)) as server, pytest.raises(JudgeUnavailable):
        connect(server.endpoint(provider)).ask("s", HELLO)
    assert len(server.requests) == RETRIES + 1


def test_a_silent_server_is_given_up_on(provider, monkeypatch):
    monkeypatch.setattr(f"grading.llm.{provider.replace('responses', 'openai')}_client.RETRIES", 0)
    over = threading.Event()
    with scripted_model(lambda _: over.wait(30) and say("Late")) as server:
        with pytest.raises(JudgeUnavailable, match="too long"):
            connect(server.endpoint(provider, timeout_seconds=0.1)).ask("s", HELLO)
        over.set()


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        (401, "Incorrect API key", "API key"),
        (404, "No such model", "model name"),
        (429, "insufficient_quota", "no credit"),
        (400, "Your credit balance is too low", "no credit"),
        (400, "tools are not supported", "FULLPASS_JUDGE_MODE=evidence"),
        (500, "image input is not supported", "FULLPASS_JUDGE_IMAGES=0"),
        (400, "Unsupported value: 'reasoning_effort'", "FULLPASS_JUDGE_EFFORT"),
        (400, "API key not valid.", "API key"),
    ],
)
def test_an_operators_mistake_is_named_and_leaks_nothing(provider, status, words, cause):
    error = http_error(status, body={"error": {"message": f"{words} HIDDEN {KEY}"}})
    with pytest.raises(JudgeMisconfigured, match=cause) as caught:
        exchange(provider, [error] * (RETRIES + 1))
    logged = "".join(traceback.format_exception(caught.value))
    assert "HIDDEN" not in logged
    assert words in caught.value.detail
    assert KEY not in logged + caught.value.detail


@pytest.mark.parametrize(
    "answer",
    [
        garbage(),
        RawResponse(200, {"Content-Type": "application/json"}, '{"choices": ['),
        RawResponse(200, {}, {"choices": [], "error": "Upstream failed"}),
        RawResponse(200, {}, []),
    ],
)
def test_a_body_that_is_no_reply_is_an_outage(provider, answer):
    with pytest.raises(JudgeUnavailable, match="not a model's reply"):
        exchange(provider, [answer])


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "You have reached your specified API usage limits."}),
        (400, {"message": "You have reached your specified workspace API usage limits."}),
        (422, {"message": "Current cost: 5.1, Max budget: 5.0", "type": "budget_exceeded"}),
        (403, {"message": "Key limit exceeded (monthly limit)."}),
    ],
)
def test_a_spending_cap_is_an_outage(provider, status, error):
    with pytest.raises(JudgeUnavailable, match="spending cap"):
        exchange(provider, [http_error(status, body={"error": error})] * 2)


HALF = {"role": "assistant", "content": "Half of an ans"}
UPSTREAM = {"code": 502, "message": "The upstream closed the connection."}


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", {"choices": [{"message": HALF, "finish_reason": "error", "error": UPSTREAM}]}),
        ("openai", {"choices": [{"message": HALF, "finish_reason": "error"}]}),
        ("openai", {"choices": [{"message": HALF, "finish_reason": "stop"}], "error": UPSTREAM}),
        ("responses", {"output": [], "error": {"code": "overloaded", "message": "Busy."}}),
        ("responses", {"output": [], "status": "failed"}),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}),
    ],
)
def test_an_error_inside_a_successful_reply_is_an_outage(provider, body):
    with pytest.raises(JudgeUnavailable):
        exchange(provider, [RawResponse(200, {}, body)])


def test_thinking_that_shows_only_in_the_total_counts_as_output():
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 1120}
    body = {"choices": [{"message": HALF, "finish_reason": "stop"}], "usage": usage}
    reply, _ = exchange("openai", [RawResponse(200, {}, body)])
    assert reply.usage == Usage(fresh_input=100, output=1020)


@pytest.mark.parametrize(
    "error",
    [
        {"code": "context_length_exceeded", "message": "Too many tokens."},
        {"message": "prompt is too long: 210000 tokens > 200000 maximum"},
        {"message": "This model's maximum context length is 4096 tokens."},
        {"type": "exceed_context_size_error", "message": "Try increasing it."},
        {"message": "the input length exceeds the context length"},
        {"message": "The input token count (1200293) exceeds the maximum number of tokens allowed"},
        {"message": "Invalid request: Your request exceeded model token limit: 262144"},
        {"message": "Range of input length should be [1, 129024]"},
        {"message": "Input is too long for requested model."},
    ],
)
def test_each_servers_overflow_is_recognised(provider, error):
    with pytest.raises(ContextOverflow):
        exchange(provider, [http_error(400, body={"error": error})])


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_another_server_gets_nothing_from_the_environment(provider, suffix, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", "ambient")
    headers = "X-Team: ambient\nAuthorization: Bearer ambient"
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", headers)
    with scripted_model(lambda _: say("Hi")) as server:
        connect(server.endpoint(provider, url=server.url + suffix, key=None)).ask("s", HELLO)
    assert "ambient" not in str(server.requests[0].headers)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_providers_own_service_needs_a_key(provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "usual")
    assert key_for(Endpoint(provider, "any")) == "usual"
    monkeypatch.delenv(f"{provider.upper()}_API_KEY")
    with pytest.raises(JudgeMisconfigured, match="no API key"):
        key_for(Endpoint(provider, "any"))


@pytest.mark.parametrize("required", [["verdict"], []])
def test_a_schema_is_sent_in_each_providers_form(required):
    schema = {
        "type": "object",
        "properties": {"verdict": {"type": "string"}},
        "required": required,
        "additionalProperties": False,
    }
    _, [request] = exchange("openai", [say("{}")], schema=schema)
    sent = request.body["response_format"]["json_schema"]
    assert (sent["schema"], sent["strict"]) == (schema, bool(required))
    _, [request] = exchange("responses", [say("{}")], schema=schema)
    assert request.body["text"]["format"] == {"type": "json_schema", **sent}
    _, [request] = exchange("anthropic", [say("{}")], schema=schema)
    assert request.body["output_config"]["format"]["schema"] == schema


def test_a_gateway_that_refuses_max_tokens_gets_the_newer_name():
    words = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    refused = http_error(400, body={"error": {"message": words}})
    _, [first, second] = exchange("openai", [refused, say("Hi")])
    assert first.body["max_tokens"] == second.body["max_completion_tokens"] == 32_000
    assert "max_tokens" not in second.body


def test_anthropic_gets_its_thinking_back_and_few_enough_cache_marks():
    content = [
        {"type": "thinking", "thinking": "Hmm", "signature": "signed"},
        {"type": "tool_use", "id": "t1", "name": "look", "input": {}},
    ]
    reply, _ = exchange("anthropic", [RawResponse(200, {}, {"content": content})])
    assert reply.usage == Usage()
    history = [*HELLO, *[reply, ToolResult("t1", ["Seen"])] * 5]
    _, [request] = exchange("anthropic", [say("ok")], history)
    assert request.body["messages"][1]["content"] == content
    assert "cache_control" in request.body["messages"][-1]["content"][-1]
    assert json.dumps(request.body).count("cache_control") == 3
