"""Time what the gateway adds to a call's first byte: `python -m perf.gateway`.

The provider and the clients share this process, and the gateways have another.
"""

import argparse
import asyncio
import json
import multiprocessing
import sys
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from statistics import median, quantiles

import aiohttp
from aiohttp import web

from authoring.gateway.provider import Provider
from authoring.gateway.server import open_gateway
from authoring.gateway.spending import MemoryLedger
from perf.support.report import Result, report

MODEL = "claude-sonnet-4-5"
TARGET_MS = 10
EVENTS_A_SECOND = 50
_START = {"type": "message_start", "message": {"model": MODEL, "usage": {"input_tokens": 25_000}}}
_TEXT = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word"}}
_STOP = {"type": "message_stop"}
_TURN = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "input": {"command": "ls"}}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "a line of output\n" * 100}]},
]
# About 100 KB, as from an agent that is 50 turns into its task.
_CALL = json.dumps({"model": MODEL, "max_tokens": 32_000, "stream": True, "messages": _TURN * 50})
_LONG_CALL = json.dumps({"model": MODEL, "stream": True})


def serve_gateways(url: str, count: int, parent: Connection) -> None:
    with ExitStack() as stack:
        provider, ledger = Provider(url, "made-up-key"), MemoryLedger()
        opened = [stack.enter_context(open_gateway(provider, MODEL, ledger)) for _ in range(count)]
        parent.send([(gateway.url, gateway.token) for gateway in opened])
        parent.recv()
        parent.send(sum(gateway.report().replies for gateway in opened))


async def measure(streams: int, tasks: int, calls: int) -> tuple[list[float], list[float]]:
    """Milliseconds to the first byte of each call, straight to the provider and by a gateway."""
    finished = asyncio.Event()

    async def answer(request: web.Request) -> web.StreamResponse:
        is_long = len(await request.read()) < len(_CALL) / 2
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(_event(_START))
        while is_long and not finished.is_set():
            await asyncio.sleep(1 / EVENTS_A_SECOND)
            await response.write(_event(_TEXT))
        await response.write(_event(_STOP))
        return response

    async def call(url: str, token: str, body: str) -> float:
        started = time.perf_counter()
        async with client.post(
            f"{url}/v1/messages", data=body, headers={"x-api-key": token}
        ) as got:
            got.raise_for_status()
            await got.content.readany()
            milliseconds = 1000 * (time.perf_counter() - started)
            await got.read()
        return milliseconds

    (application := web.Application()).router.add_post("/v1/messages", answer)
    await (runner := web.AppRunner(application, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    context.Process(target=serve_gateways, args=(url, tasks, theirs), daemon=True).start()
    theirs.close()
    gateways, direct, through, open_streams = ours.recv(), [], [], []
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        for number in range(streams):
            open_streams.append(asyncio.create_task(call(*gateways[number % tasks], _LONG_CALL)))
            await asyncio.sleep(0.013)
        for number in range(calls):
            await asyncio.sleep(0.013)
            direct.append(await call(url, "", _CALL))
            await asyncio.sleep(0.013)
            through.append(await call(*gateways[number % tasks], _CALL))
        finished.set()
        await asyncio.gather(*open_streams)
    ours.send("report")
    if (counted := ours.recv()) != streams + calls:
        sys.exit(f"The gateways counted {counted} replies of {streams + calls}.")
    await runner.cleanup()
    return direct, through


def _event(part: dict[str, object]) -> bytes:
    return f"event: {part['type']}\ndata: {json.dumps(part)}\n\n".encode()


def _nineteen_in_twenty(times: list[float]) -> float:
    return quantiles(times, n=20, method="inclusive")[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=50, help="kept open meanwhile")
    parser.add_argument("--calls", type=int, default=300, help="timed on each side")
    asked, results = parser.parse_args(), []
    for tasks, owners in ((1, "one task"), (asked.streams, "as many tasks")):
        direct, through = asyncio.run(measure(asked.streams, tasks, asked.calls))
        for name, figure in (("median", median), ("95th percentile", _nineteen_in_twenty)):
            added = figure(through) - figure(direct)
            work = f"{asked.streams} streams of {owners}, {name}"
            measured = f"{figure(through):.1f} ms, and {figure(direct):.1f} ms direct"
            results.append(Result(work, measured, f"{TARGET_MS} ms", added / TARGET_MS, at_most=1))
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
