"""The gateway of one task: a server on loopback that passes its agent's calls to the provider."""

import asyncio
import hmac
import os
import re
import secrets
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import aiohttp
from aiohttp import web

from authoring.gateway.provider import Cause, Provider, Report, Trouble
from authoring.gateway.replies import Reply, events_of, tier_of
from authoring.gateway.requests import (
    BILLED_ROUTES,
    FREE_ROUTES,
    Refused,
    Request,
    checked,
    fields_of,
)
from authoring.gateway.spending import BudgetSpent, Call, Ledger, ShareSpent, Tokens
from fullpass_formats.limits import MIB
from fullpass_formats.logs.values import Record
from grading.llm.provider_errors import (
    CONTENT_FILTER,
    OVER_RATE_LIMIT,
    OVERFLOW,
    cannot_pay,
    fault_by_status,
    without_keys,
)

T = TypeVar("T")

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# Some servers accept only the clients that they know. Other headers can choose a proxy's upstream.
_REQUEST_HEADERS = re.compile(
    r"accept|user-agent|anthropic-(version|beta)|openai-beta|originator|version|x-app"
    r"|(session|thread)[-_]id|x-(stainless|claude-code|codex|opencode|session|client-request|openai)-.+",
    re.IGNORECASE,
)
_REPLY_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-codex-turn-state",
    re.IGNORECASE,
)
_QUERY = ("beta", "api-version")
_LARGEST_REQUEST = 50 * MIB
# A larger one is checked in a thread, so that it holds up no other task.
_QUICKLY_CHECKED = MIB // 2
_CALLS_AT_ONCE = 64
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=900)
# How long a call may wait for others to give back what they hold of the budget.
_BUDGET_WAIT_SECONDS = 120
_ASK_AGAIN_SECONDS = 0.1
# How long a reply is still read, for its figures, once its client has gone.
_DRAIN_SECONDS = 5.0
# A stream that has been silent for so long when its client goes was not merely slow.
_SILENCE_SECONDS = 120
# A harness may retry a refused key for minutes.
_REFUSALS_BELIEVED = 3


@dataclass
class _Exchange:
    """One call while it lasts."""

    incoming: web.Request
    headers: dict[str, str]
    request: Request
    reply: Reply = field(default_factory=Reply)
    started: float = field(default_factory=time.monotonic)
    heard_at: float = field(default_factory=time.monotonic)
    # Set by a failure. A full context or a content filter is one, and is no trouble.
    has_failed: bool = False
    trouble: Trouble | None = None
    has_ended: bool = False
    # False once it is known that the provider did no work.
    may_be_billed: bool = True
    is_filtered: bool = False
    is_abandoned: bool = False
    deadline: asyncio.Timeout | None = None

    def abandon(self) -> None:
        """The provider bills a call whose client has gone, and counts only at its end."""
        if self.deadline and not self.is_abandoned:
            self.deadline.reschedule(asyncio.get_running_loop().time() + _DRAIN_SECONDS)
        self.is_abandoned = True

    def outcome(self) -> Trouble | None:
        if self.trouble or self.has_failed or self.reply.is_complete:
            return self.trouble
        if (
            self.request.fields.get("stream")
            and time.monotonic() > self.heard_at + _SILENCE_SECONDS
        ):
            return Trouble(Cause.OUTAGE, "It fell silent.")
        return Trouble(Cause.REQUEST, "Its client stopped waiting.")

    def fail(self, status: int, words: str, answered: bool) -> None:
        """A full context and a content filter become scores, so a doubtful case is neither."""
        self.has_failed = True
        is_ours = (
            status in (401, 403, 429) or cannot_pay(status, words) or OVER_RATE_LIMIT.search(words)
        )
        if not is_ours and (status == 413 or OVERFLOW.search(words)):
            return
        if not is_ours and status < 500 and CONTENT_FILTER.search(words):
            self.is_filtered = True
            return
        detail = f"HTTP {status}: {' '.join(words.split())[:600]}"
        fault = fault_by_status("model", status, words, detail, answered)
        self.trouble = Trouble(Cause.of(fault), detail)


class Gateway:
    """Made by `open_gateway`. Other threads may call `report` and read its public properties."""

    def __init__(
        self, provider: Provider, model: str, ledger: Ledger, observe: Callable[[Record], object]
    ) -> None:
        self.token = f"fullpass-{secrets.token_urlsafe(24)}"
        # It has the path of the provider's address, so a client treats the two alike.
        self.url = ""
        self._provider, self._model, self._ledger, self._observe = provider, model, ledger, observe
        self._address = urlsplit(provider.url)
        root = self._address.path.rstrip("/").removesuffix("/v1")
        self._route = re.compile(rf"{re.escape(root)}(?:/v1)?/(.+)")
        self._loop = _event_loop(os.getpid())
        self._bookkeeper = ThreadPoolExecutor(1)
        self._under_way: dict[asyncio.Task[web.StreamResponse], _Exchange] = {}
        self._calls: list[Call] = []
        self._replies = self._refusals = self._longest_context = 0
        self._was_answered = False
        self._trouble: Trouble | None = None
        self._failing_since: float | None = None
        self._lost_seconds = self._waited_until = 0.0
        # This loads the price list, which would otherwise hold up the first call.
        provider.cost(model, Tokens())

    @property
    def is_blocked(self) -> bool:
        """Whether the agent may as well be stopped, since no call of its will be answered."""
        return self._is_out_of_budget or self._refusals >= _REFUSALS_BELIEVED

    @property
    def is_failing(self) -> bool:
        """Whether the latest call failed for a reason that the agent's request had no part in."""
        trouble = self._trouble
        return bool(trouble and trouble.cause != Cause.REQUEST)

    @property
    def _is_out_of_budget(self) -> bool:
        return bool(self._trouble and self._trouble.cause in (Cause.BUDGET, Cause.SHARE))

    def report(self) -> Report:
        """On the calls since the last report. Ask when the harness has ended: it ends the rest."""
        return self._run(self._report())

    async def _report(self) -> Report:
        for exchange in self._under_way.values():
            exchange.abandon()
        await asyncio.gather(*self._under_way, return_exceptions=True)
        self._count_lost_time(time.monotonic())
        report = Report(tuple(self._calls), self._replies, self._trouble, self._lost_seconds)
        self._calls, self._replies, self._trouble, self._lost_seconds = [], 0, None, 0
        return report

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self._bookkeeper:
            runner = self._run(self._start())
            try:
                yield
            finally:
                self._run(self._stop(runner))

    async def _start(self) -> web.BaseRunner:
        application = web.Application(client_max_size=_LARGEST_REQUEST)
        application.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}{self._address.path}"
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._client = aiohttp.ClientSession(timeout=_TIMEOUT)
        return runner

    async def _stop(self, runner: web.BaseRunner) -> None:
        assert runner.server
        for site in runner.sites:
            await site.stop()
        for connection in runner.server.connections:
            connection.force_close()
        await runner.cleanup()
        await self._report()
        await self._client.close()

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        route = found[1] if (found := self._route.fullmatch(incoming.path)) else ""
        is_listing = (incoming.method, route) == ("GET", "models")
        if not (is_listing or (incoming.method == "POST" and route in BILLED_ROUTES + FREE_ROUTES)):
            return _error(404, "Only Chat Completions, Responses and Messages are passed on.")
        if (headers := self._headers_for(incoming)) is None:
            return _error(401, "The request does not have this task's token as its key.")
        if is_listing:
            listed = {"id": self._model, "object": "model", "type": "model"}
            return web.json_response({"object": "list", "data": [listed], "has_more": False})
        async with self._slots:
            body, started = await incoming.read(), time.monotonic()
            try:
                if len(body) <= _QUICKLY_CHECKED:
                    request = self._checked(route, body)
                else:
                    request = await asyncio.to_thread(self._checked, route, body)
            except Refused as refusal:
                if route in BILLED_ROUTES:
                    self._note(Trouble(Cause.REQUEST, str(refusal)), started)
                return _error(400, str(refusal))
            exchange = _Exchange(incoming, headers, request)
            if route in FREE_ROUTES:
                return await self._pass_on(exchange)
            self._under_way[call := asyncio.create_task(self._call(exchange))] = exchange
            call.add_done_callback(self._under_way.pop)
            try:
                return await asyncio.shield(call)
            except asyncio.CancelledError:
                self._end(exchange)
                exchange.abandon()
                raise

    def _checked(self, route: str, body: bytes) -> Request:
        provider = self._provider
        self._observe(fields := fields_of(body))
        return checked(route, fields, self._model, provider.more_fields, provider.longest_reply)

    def _headers_for(self, incoming: web.Request) -> dict[str, str] | None:
        """The key goes wherever the token was. None if the token is needed and missing."""
        sent, key = incoming.headers, self._provider.key
        keys = {}
        for name in filter(sent.__contains__, _KEY_HEADERS):
            given = sent[name].removeprefix("Bearer ")
            if given.isascii() and hmac.compare_digest(given, self.token):
                keys[name] = sent[name].replace(given, key or "none")
            elif not key:
                keys[name] = sent[name]
        if key and not keys:
            return None
        kept = {name: value for name, value in sent.items() if _REQUEST_HEADERS.fullmatch(name)}
        return kept | keys | {"Content-Type": "application/json"}

    async def _call(self, exchange: _Exchange) -> web.StreamResponse:
        call_id, worst_case = uuid.uuid4().hex, self._worst_case(exchange.request)
        if (refusal := await self._reserve(call_id, worst_case, exchange)) is not None:
            exchange.has_ended = True
            return refusal
        response = web.StreamResponse()
        try:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(
                    _DRAIN_SECONDS if exchange.is_abandoned else None
                ) as exchange.deadline:
                    response = await self._pass_on(exchange)
                    self._end(exchange)
                    # The client does not wait for the ledger.
                    await response.prepare(exchange.incoming)
                    await response.write_eof()
        finally:
            exchange.deadline = None
            await self._settle(call_id, worst_case, exchange)
        return response

    async def _reserve(
        self, call_id: str, worst_case: Decimal, exchange: _Exchange
    ) -> web.Response | None:
        """The answer for a call that may not go out."""
        started = time.monotonic()
        try:
            while not await self._in_ledger(self._ledger.reserve, call_id, worst_case):
                if exchange.is_abandoned or time.monotonic() > started + _BUDGET_WAIT_SECONDS:
                    raise BudgetSpent
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
        except BudgetSpent as refusal:
            cause = Cause.SHARE if isinstance(refusal, ShareSpent) else Cause.BUDGET
            detail = f"The next call could cost ${worst_case:.2f}, which is more than is left."
            self._note(Trouble(cause, detail), started)
            return _error(402, cause)
        except Exception as error:
            self._note(Trouble(Cause.OUTAGE, f"The ledger failed: {error!r}"), started)
            return _error(503, "The budget could not be checked.")
        finally:
            self._count_wait(started)
        return None

    def _count_wait(self, started: float) -> None:
        """For other calls, or for the ledger's database. Calls that wait together count once."""
        if (now := time.monotonic()) - started >= _ASK_AGAIN_SECONDS:
            self._lost_seconds += now - max(started, self._waited_until)
            self._waited_until = now

    async def _in_ledger(self, method: Callable[..., T], *arguments: object) -> T:
        return await self._loop.run_in_executor(self._bookkeeper, method, *arguments)

    def _worst_case(self, request: Request) -> Decimal:
        most_input = request.most_input
        if request.fields.get("previous_response_id"):
            most_input += self._longest_context
        hourly = most_input * (b'"ttl":"1h"' in request.content)
        cases = (
            Tokens(fresh_input=most_input, output=request.most_output),
            Tokens(cache_write=most_input, output=request.most_output),
        )
        tier = tier_of(request.fields)
        costs = (self._provider.cost(self._model, case, hourly, tier) for case in cases)
        return max(cost or Decimal(0) for cost in costs)

    async def _settle(self, call_id: str, worst_case: Decimal, exchange: _Exchange) -> None:
        reply, cost = exchange.reply, None
        if tokens := reply.tokens:
            self._longest_context = max(self._longest_context, tokens.input + tokens.output)
            cost = None if self._provider.price else reply.stated_cost
            for model in filter(None, (reply.model, self._model)):
                if cost is None:
                    cost = self._provider.cost(model, tokens, reply.cached_for_an_hour, reply.tier)
        is_counted = reply.error or (reply.is_complete and tokens) or not exchange.may_be_billed
        charge = max(cost or Decimal(0), Decimal(0) if is_counted else worst_case)
        self._calls.append(call := Call(call_id, charge, tokens, cost, reply.model))
        self._replies += exchange.is_filtered or (reply.is_complete and not reply.error)
        # What cannot be settled stays reserved, so the budget still holds.
        with suppress(Exception):
            await self._in_ledger(self._ledger.settle, call)

    def _end(self, exchange: _Exchange) -> None:
        """When the provider has ended or the client has gone, whichever comes first."""
        if not exchange.has_ended:
            exchange.has_ended = True
            self._was_answered |= exchange.reply.is_complete and not exchange.has_failed
            self._note(exchange.outcome(), exchange.started)

    def _note(self, trouble: Trouble | None, started: float) -> None:
        """How the latest call ended."""
        cause = trouble and trouble.cause
        self._refusals = self._refusals + 1 if cause == Cause.ACCESS else 0
        if cause == Cause.OUTAGE:
            self._failing_since = self._failing_since or started
        else:
            self._count_lost_time(started)
        # A cheaper call that still fits does not make up for the one that did not.
        if not self._is_out_of_budget:
            self._trouble = trouble

    def _count_lost_time(self, now: float) -> None:
        self._lost_seconds += max(0, now - (self._failing_since or now))
        self._failing_since = None

    async def _pass_on(self, exchange: _Exchange) -> web.StreamResponse:
        incoming, address = exchange.incoming, self._address
        query = {name: incoming.query[name] for name in _QUERY if name in incoming.query}
        try:
            async with self._client.post(
                address._replace(path=incoming.path, query="").geturl(),
                params=query | dict(parse_qsl(address.query)),
                headers=exchange.headers,
                data=exchange.request.content,
                # A redirect would take the key to another host.
                allow_redirects=False,
            ) as upstream:
                # Some servers give a stream another type, or none.
                is_stream = upstream.content_type == "text/event-stream" or (
                    exchange.request.fields.get("stream") and "json" not in upstream.content_type
                )
                if upstream.status == 200 and is_stream:
                    return await self._stream(exchange, upstream)
                return await self._whole(exchange, upstream)
        # A fault of the gateway's own is no more the agent's doing than the provider's is.
        except Exception as error:
            unsent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            exchange.may_be_billed &= not isinstance(error, unsent)
            exchange.trouble = Trouble(
                Cause.OUTAGE, self._redacted(f"{type(error).__name__}: {error}")
            )
            return _error(502, "The provider did not answer.")

    async def _whole(self, exchange: _Exchange, upstream: aiohttp.ClientResponse) -> web.Response:
        exchange.may_be_billed = upstream.status == 200
        body, reply = await upstream.read(), exchange.reply
        if upstream.status == 200:
            reply.read_whole(body)
        if reply.error or not reply.is_complete:
            words = self._redacted(body.decode(errors="replace"))
            exchange.fail(upstream.status, self._redacted(reply.error) or words, self._was_answered)
            body = words.encode()
        # Such an error may quote any part of the key, or its hash.
        if upstream.status == 401:
            return _error(401, "The provider refused the API key.")
        return web.Response(status=upstream.status, body=body, headers=_passed_on(upstream))

    async def _stream(
        self, exchange: _Exchange, upstream: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        reply, response = exchange.reply, web.StreamResponse(headers=_passed_on(upstream))
        with suppress(ConnectionError):
            await response.prepare(exchange.incoming)
        with suppress(aiohttp.ClientError, TimeoutError):
            async for events in events_of(upstream.content.iter_any()):
                exchange.heard_at = time.monotonic()
                passed = b"".join(self._event_to_pass(event, exchange) for event in events)
                with suppress(ConnectionError):
                    await response.write(passed)
        if not (reply.is_complete or reply.error):
            exchange.trouble = Trouble(Cause.OUTAGE, "Its reply was cut short.")
            # A clean end would let the client take the part for the whole.
            if transport := exchange.incoming.transport:
                transport.close()
        return response

    def _event_to_pass(self, event: bytes, exchange: _Exchange) -> bytes:
        is_usage = exchange.reply.read_event(event)
        if exchange.reply.error:
            exchange.fail(200, self._redacted(exchange.reply.error), self._was_answered)
            return self._redacted(event.decode(errors="replace")).encode()
        return b"" if is_usage and exchange.request.adds_usage else event

    def _redacted(self, words: str) -> str:
        hidden = [value for name, value in parse_qsl(self._address.query) if name not in _QUERY]
        return without_keys(words, self._provider.key, *hidden)


@contextmanager
def open_gateway(
    provider: Provider, model: str, ledger: Ledger, observe: Callable[[Record], object] = len
) -> Iterator[Gateway]:
    """The token dies with the block, which settles every call. `observe` sees each request."""
    with (gateway := Gateway(provider, model, ledger, observe)).serving():
        yield gateway


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for all gateways of a process: a thread for each would fight over the interpreter."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="gateways", daemon=True).start()
    return loop


def _passed_on(upstream: aiohttp.ClientResponse) -> dict[str, str]:
    return {name: v for name, v in upstream.headers.items() if _REPLY_HEADERS.fullmatch(name)}


def _error(status: int, message: str) -> web.Response:
    """In a shape that the clients of all three APIs read."""
    error = {"type": "gateway_error", "message": f"Fullpass gateway: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)
