"""The gateway between a real client and a scripted provider."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import anthropic
import httpx
import openai
import pytest

from authoring.gateway.provider import Cause, Provider
from authoring.gateway.server import open_gateway
from authoring.gateway.spending import Call, MemoryLedger, Price, Tokens, price
from tests.authoring.gateway.scripted_provider import DROP, WAIT, event, scripted_provider
from tests.authoring.solve.streaming_model import KEY, streaming_model
from tests.services import free_port, wait_for

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
PRICE = price("2,10,0.5,4")
# 700 fresh, 200 read from the cache, 100 written to it, and 50 of output.
TOKENS, COST = Tokens(700, 200, 100, 50), Decimal("0.0024")
CACHE = {"cached_tokens": 200, "cache_write_tokens": 100}
CHAT_USAGE = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": CACHE}
RESPONSES_USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": CACHE,
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 30},
    "total_tokens": 1050,
}
MESSAGES_USAGE = {
    "input_tokens": 700,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 100,
    "output_tokens": 50,
}
SERVED = {"model": "m-2026-12-01"}
TEXT = {**SERVED, "choices": [{"delta": {"content": "Hé"}, "finish_reason": None}], "usage": None}
STOP = {**SERVED, "choices": [{"delta": {}, "finish_reason": "stop"}], "usage": None}
USAGE = {**SERVED, "choices": [], "usage": CHAT_USAGE}
START = {
    "type": "message_start",
    "message": {**SERVED, "usage": MESSAGES_USAGE | {"output_tokens": 1}},
}
STREAMS = {
    CHAT: [TEXT, STOP, USAGE, "[DONE]"],
    RESPONSES: [
        {"type": "response.created", "response": {**SERVED, "error": None, "usage": None}},
        {"type": "response.completed", "response": {**SERVED, "usage": RESPONSES_USAGE}},
    ],
    MESSAGES: [
        START,
        {"type": "ping"},
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 50}},
        {"type": "message_stop"},
    ],
}
WHOLE = {CHAT: CHAT_USAGE, RESPONSES: RESPONSES_USAGE, MESSAGES: MESSAGES_USAGE}
ASKING = {"stream": True, "stream_options": {"include_usage": True}}


class Link:
    """A provider, a gateway to it, and a client that holds the token."""

    def __init__(self, stack, reply, status=200, budget=None, model="m", path="", **settings):
        self.provider = stack.enter_context(scripted_provider(reply, status))
        self.ledger, self.model = MemoryLedger(budget), model
        settings = {"url": self.provider.url + path, "key": KEY, "price": PRICE} | settings
        self.gateway = stack.enter_context(open_gateway(Provider(**settings), model, self.ledger))
        headers = {"Authorization": f"Bearer {self.gateway.token}"}
        client = httpx.Client(headers=headers, trust_env=False, verify=False, timeout=60)
        self.client = stack.enter_context(client)

    def url(self, route=CHAT):
        return f"{self.gateway.url}/v1/{route}"

    def post(self, route=CHAT, **fields):
        return self.client.post(self.url(route), json={"model": self.model, **fields})

    def stream(self, route=CHAT, **fields):
        return self.client.stream("POST", self.url(route), json={"model": self.model, **fields})


@pytest.fixture
def link():
    with ExitStack() as stack:
        yield lambda reply=None, **more: Link(stack, reply or {"usage": CHAT_USAGE}, **more)


@pytest.mark.parametrize("route", STREAMS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_stream_passes_unchanged_and_is_counted_as_the_provider_counts(link, route, line_end):
    sent = b": waiting\n\n" + b"".join(event(part, line_end) for part in STREAMS[route])
    way = link([sent[at : at + 7] for at in range(0, len(sent), 7)])
    assert way.post(route, **ASKING).content == sent
    report = way.gateway.report()
    assert [(call.tokens, call.cost) for call in report.calls] == [(TOKENS, COST)]
    assert report.served_models == ["m-2026-12-01"]
    assert report.replies == 1
    assert report.trouble is None
    assert way.ledger.spent == COST


@pytest.mark.parametrize("route", WHOLE)
def test_a_whole_reply_is_counted_too(link, route):
    way = link(reply := {**SERVED, "usage": WHOLE[route]})
    assert way.post(route).json() == reply
    assert way.gateway.report().figures == vars(TOKENS) | {"cost_usd": float(COST)}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}, Tokens(10, output=35)),
        ({"prompt_tokens": 10, "prompt_cache_hit_tokens": 8}, Tokens(2, cache_read=8)),
        (MESSAGES_USAGE | {"iterations": [MESSAGES_USAGE] * 2}, TOKENS + TOKENS),
    ],
    ids=["thinking only in the total", "DeepSeek's cache", "a compaction"],
)
def test_other_ways_to_state_usage(link, usage, tokens):
    (way := link({"usage": usage})).post()
    assert way.gateway.report().calls[0].tokens == tokens


def test_the_makers_own_clients_work_through_it():
    with (
        streaming_model("") as model,
        open_gateway(Provider(model.url, KEY), "m", MemoryLedger()) as gateway,
    ):
        asked = {"model": "m", "stream": True}
        said = [{"role": "user", "content": "Hello"}]
        gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.token)
        claude = anthropic.Anthropic(base_url=gateway.url, api_key=gateway.token)
        list(gpt.chat.completions.create(messages=said, **asked))
        list(gpt.responses.create(input=said, **asked))
        list(claude.messages.create(messages=said, max_tokens=99, **asked))
        assert [each.id for each in gpt.models.list()] == ["m"]
        counted = [(call.tokens.input, call.tokens.output) for call in gateway.report().calls]
    assert counted == [(100, 20)] * 3


def test_a_chat_stream_that_did_not_ask_for_usage_is_counted_and_gets_none(link):
    way = link(STREAMS[CHAT])
    assert way.post(stream=True).content == b"".join(map(event, [TEXT, STOP, "[DONE]"]))
    assert way.provider.received[0].body["stream_options"] == {"include_usage": True}
    assert way.gateway.report().calls[0].tokens == TOKENS


def test_events_arrive_before_the_stream_ends_and_a_client_that_hangs_up_still_pays(link):
    way = link([TEXT, WAIT, STOP, USAGE])
    with way.stream(**ASKING) as reply:
        assert next(reply.iter_bytes()) == event(TEXT)
    way.provider.go_on.set()
    assert way.gateway.report().calls[0].charge == COST


@pytest.mark.parametrize(("silence", "cause"), [(60, Cause.REQUEST), (0, Cause.OUTAGE)])
def test_a_reply_that_outlasts_its_task_is_charged_its_worst_case(
    link, monkeypatch, silence, cause
):
    monkeypatch.setattr("authoring.gateway.server._SILENCE_SECONDS", silence)
    monkeypatch.setattr("authoring.gateway.server._DRAIN_SECONDS", 0.1)
    way = link([TEXT, WAIT])
    with way.stream(max_tokens=1000, **ASKING) as reply:
        next(reply.iter_bytes())
    report = way.gateway.report()
    assert report.figures == {}
    assert report.trouble.cause == cause
    assert way.ledger.spent > PRICE.of(Tokens(output=1000))


@pytest.mark.parametrize("ending", [[DROP], []], ids=["dropped", "ended early"])
def test_a_stream_cut_short_is_an_outage_that_the_client_notices(link, ending):
    way = link([START, *ending])
    with pytest.raises(httpx.RemoteProtocolError):
        way.post(MESSAGES, stream=True, max_tokens=1000)
    report = way.gateway.report()
    assert report.trouble.cause == Cause.OUTAGE
    assert report.replies == 0
    assert report.calls[0].tokens == Tokens(700, 200, 100, 1)
    assert way.ledger.spent > PRICE.of(Tokens(output=1000))


ERROR = {"message": f"Upstream failed for {KEY}"}


@pytest.mark.parametrize(
    "reply",
    [
        [START, {"type": "error", "error": ERROR}],
        [TEXT, {"error": ERROR, "choices": [{"finish_reason": "error"}]}, "[DONE]"],
        [{"type": "response.failed", "response": {"status": "failed", "error": ERROR}}],
        [{"type": "error", **ERROR}],
        {"error": ERROR},
        {"choices": [{"finish_reason": "error", "error": ERROR}]},
    ],
)
def test_an_error_inside_a_200_is_an_outage_and_shows_no_key(link, reply):
    way = link(reply)
    assert "Upstream failed for [key]" in way.post(**ASKING).text
    report = way.gateway.report()
    assert report.trouble.cause == Cause.OUTAGE
    assert "Upstream failed for [key]" in report.trouble.detail
    assert report.replies == 0


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        *((status, "Any words", Cause.OUTAGE) for status in (307, 408, 429, 500, 529)),
        *((status, "Any words", Cause.ACCESS) for status in (401, 402, 403, 404)),
        (400, "You have reached your specified API usage limits", Cause.OUTAGE),
        (403, "Key limit exceeded (monthly limit)", Cause.OUTAGE),
        (400, "Your credit balance is too low", Cause.ACCESS),
        (413, "Request too large for this model on tokens per minute", Cause.REQUEST),
        (413, "Any words", None),
        (400, "A signature is missing", Cause.REQUEST),
        (400, "prompt is too long", None),
        (400, "Your prompt was flagged", None),
        (403, "This account is closed under our usage policies", Cause.ACCESS),
        (429, "Wait, or reduce the length of the messages", Cause.OUTAGE),
    ],
)
def test_a_refusal_is_known_by_its_status_and_costs_nothing(link, status, words, cause):
    way = link({"error": {"message": f"{words} {KEY}"}}, status=status)
    way.provider.reply_headers = {"Retry-After": "1", "X-Key": KEY, "Location": way.provider.url}
    reply = way.post()
    assert reply.status_code == status
    assert KEY not in f"{reply.text}{reply.headers.raw}"
    trouble = way.gateway.report().trouble
    assert (trouble and trouble.cause) == cause
    assert len(way.provider.received) == 1
    assert way.ledger.spent == 0


@pytest.mark.parametrize("words", ["Blocked by the firewall", "Your input was flagged"])
def test_a_403_after_an_answer_is_about_the_request_and_is_no_reply(link, words):
    (way := link()).post()
    way.provider.answer = (403, {"error": {"message": words}})
    for _ in range(3):
        way.post()
    assert not way.gateway.is_blocked
    report = way.gateway.report()
    assert report.trouble.cause == Cause.REQUEST
    assert report.replies == 1


def test_a_provider_that_does_not_listen_is_an_outage(link):
    way = link(url=f"http://127.0.0.1:{free_port()}")
    assert way.post().status_code == 502
    assert way.gateway.report().trouble.cause == Cause.OUTAGE
    assert way.ledger.spent == 0


def test_a_later_reply_ends_an_outage_whose_time_is_counted(link):
    (way := link(status=529)).post()
    way.provider.answer = (200, {"usage": CHAT_USAGE})
    way.post()
    report = way.gateway.report()
    assert report.trouble is None
    assert report.lost_seconds > 0


def test_a_key_that_is_refused_three_times_blocks_the_agent(link):
    way = link(key="a-wrong-key-for-this-provider")
    blocked = [(way.post(), way.gateway.is_blocked)[1] for _ in range(3)]
    assert blocked == [False, False, True]


PICTURE = {"type": "image_url", "image_url": {"url": "http://pictures.test/a.png"}}


def said(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "another"},
        {"model": "m:online"},
        {"model": ["m"]},
        {"Model": "another"},
        {"models": ["another"]},
        {"fallbacks": [{"model": "another"}]},
        {"api_base": "http://proxy.test"},
        {"plugins": [{"id": "web"}]},
        {"web_search_options": {}},
        {"mcp_servers": [{"type": "url", "url": "http://mcp.test"}]},
        {"background": True},
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"type": "web_fetch_20260318", "name": "web_fetch"}]},
        {"tools": [{"type": "advisor_20260301", "name": "advisor", "model": "another"}]},
        {"tools": [{"type": "function", "Type": "web_search"}]},
        {"tools": [{"googleSearch": {}}]},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]},
        said({"type": "tool_addition", "tool": {"definition": {"type": "web_search_20260318"}}}),
        said(PICTURE),
        said({"type": "document", "source": {"type": "url", "url": "http://pages.test"}}),
        said({"type": "input_file", "file_id": "file-1"}),
    ],
    ids=json.dumps,
)
def test_no_other_model_and_no_way_out_through_the_provider(link, fields):
    way = link()
    assert way.post(**fields).status_code == 400
    assert way.post("messages/count_tokens", **fields).status_code == 400
    assert way.provider.received == []


def test_the_agents_own_tools_and_data_may_hold_anything(link):
    data = {"url": "http://pages.test", "tools": [{"type": "web_search"}], "file_id": "1"}
    inline = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    fields = said({"type": "tool_use", "input": data}, inline, {"type": "text", "text": "\ud83d"})
    fields |= {"model": "m", "tools": [{"name": "get", "input_schema": {"properties": data}}]}
    fields["tools"].append({"type": "custom", "format": {"definition": "start: patch"}})
    way = link(more_fields=["mirostat"])
    way.client.post(way.url(), content=json.dumps(fields := fields | {"mirostat": 2}))
    assert way.provider.received[0].body == fields


def test_a_large_picture_is_held_in_the_budget_as_a_picture(link):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    way = link(budget=Decimal("0.1"))
    assert way.post(max_tokens=10, **said(picture)).status_code == 200
    assert way.post(max_tokens=10, **said({"type": "text", "text": "A" * 10**6})).status_code == 402


@pytest.mark.parametrize(
    ("route", "cap"),
    [(CHAT, "max_output_tokens"), (RESPONSES, "max_tokens"), (MESSAGES, "max_completion_tokens")],
)
def test_another_apis_cap_does_not_lower_a_calls_worst_case(link, route, cap):
    assert link(budget=Decimal("0.1")).post(route, **{cap: 1}).status_code == 402


def test_the_provider_reads_the_request_that_was_checked(link):
    way = link()
    twice = b'{"model": "another", "model": "m"}'
    way.client.post(way.url(), content=twice)
    way.client.post(way.url(), content=gzip.compress(twice), headers={"Content-Encoding": "gzip"})
    assert [each.content for each in way.provider.received] == [b'{"model":"m"}'] * 2


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"model":"m","n":NaN}', b"[" * 10**5])
def test_what_is_no_json_object_is_refused(link, body):
    way = link()
    assert way.client.post(way.url(), content=body).status_code == 400


def test_only_known_headers_and_parameters_go_with_the_providers_own(link):
    way = link(path="/openai?api-version=1&code=hidden")
    headers = {"anthropic-beta": "b", "x-portkey-custom-host": "proxy.test", "x-api-key": "own"}
    way.client.post(f"{way.url()}?beta=true&model=another", json={"model": "m"}, headers=headers)
    [received] = way.provider.received
    assert received.path == "/openai/v1/chat/completions?beta=true&api-version=1&code=hidden"
    assert received.headers.keys() & headers.keys() == {"anthropic-beta"}
    assert "hidden" not in way.gateway.url


@pytest.mark.parametrize("route", ["files", "batches", "embeddings", "%2e%2e/key", "x/messages"])
def test_other_routes_are_not_passed_on(link, route):
    way = link()
    assert way.post(route).status_code == 404
    assert way.provider.received == []


def test_counting_tokens_is_free_and_spoils_nothing(link):
    way = link(status=404, budget=Decimal(0))
    assert way.post("messages/count_tokens").status_code == 404
    assert way.gateway.report().trouble is None


def test_a_token_serves_only_its_own_task_while_that_lasts(link):
    other = link()
    with ExitStack() as stack:
        way = Link(stack, {"usage": CHAT_USAGE})
        kept = other.client
        kept.headers = way.client.headers
        assert kept.post(way.url(), json={"model": "m"}).status_code == 200
        assert kept.post(other.url(), json={"model": "m"}).status_code == 401
    with pytest.raises(httpx.TransportError):
        kept.post(way.url(), json={"model": "m"})


def test_the_budget_holds_under_parallel_calls_of_several_tasks():
    # A call costs $1, and might cost $2.
    usage = {"prompt_tokens": 0, "completion_tokens": 100}
    ledger, rates = MemoryLedger(Decimal(7)), Price(Decimal(0), Decimal(10_000))
    with ExitStack() as stack:
        server = stack.enter_context(scripted_provider([WAIT, STOP, {"usage": usage}]))
        provider = Provider(server.url, KEY, rates)
        gateways = [stack.enter_context(open_gateway(provider, "m", ledger)) for _ in range(4)]
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=60))

        def call(gateway):
            body, headers = {"model": "m", "max_tokens": 200}, {"x-api-key": gateway.token}
            return client.post(f"{gateway.url}/{CHAT}", json=body, headers=headers).status_code

        with ThreadPoolExecutor(20) as pool:
            statuses = pool.map(call, gateways * 5)
            wait_for(lambda: len(server.received) == 3)
            server.go_on.set()
        assert sorted(statuses) == [200] * 6 + [402] * 14
        assert any(gateway.is_blocked for gateway in gateways)
    assert ledger.spent == len(server.received) == 6


def test_a_cheaper_call_does_not_undo_a_spent_budget(link):
    way = link(budget=Decimal("0.5"))
    assert way.post().status_code == 402
    assert way.post(max_tokens=10).status_code == 200
    assert way.gateway.report().trouble.cause == Cause.BUDGET


def test_no_call_goes_out_while_the_ledger_fails(link):
    way = link()
    way.ledger.reserve = lambda *_: 1 / 0
    assert way.post().status_code == 503
    assert way.provider.received == []


def test_the_wait_for_a_slow_ledger_is_lost_time_and_counts_once(link):
    way, started = link(), time.monotonic()
    way.ledger.reserve = lambda *_: time.sleep(0.1) or True
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: way.post(), range(4)))
    assert 0.4 <= way.gateway.report().lost_seconds <= time.monotonic() - started


def test_a_call_that_is_settled_twice_counts_once():
    (ledger := MemoryLedger()).reserve("call", Decimal(5))
    for _ in range(2):
        ledger.settle(Call("call", Decimal(2)))
    assert ledger.spent == 2


HOURLY = MESSAGES_USAGE | {"cache_creation": {"ephemeral_1h_input_tokens": 100}}


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        # Sonnet 4.5 costs 3, 0.30 to read the cache, 3.75 to write it or 6 for an hour, and 15.
        ({"model": "claude-sonnet-4-5", "usage": MESSAGES_USAGE}, Decimal("0.003285")),
        ({"model": "claude-sonnet-4-5", "usage": HOURLY}, Decimal("0.00351")),
        ({"model": "claude-sonnet-4-5", "usage": CHAT_USAGE | {"cost": 0.25}}, Decimal("0.25")),
        ({"model": "unlisted", "usage": CHAT_USAGE}, None),
    ],
)
def test_the_cost_is_the_providers_own_or_the_served_models_list_price(link, reply, cost):
    (way := link(reply, price=None)).post()
    assert way.gateway.report().calls[0].cost == cost


@pytest.mark.parametrize("text", ["3", "3,-1", "3,nan", "1,2,3,4,5", "3,$15", ""])
def test_what_is_no_price_is_refused(text):
    with pytest.raises(ValueError, match="such as"):
        price(text)
