"""How fast boards are served, on generated runs: python -m perf.boards. It needs wrk."""

import argparse
import gzip
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any

import httpx

from perf.page_load import measure_page_load
from perf.report import Result, report

PAGE = "/b/generated/"
API = "/api/v1/benchmarks/generated/leaderboard/"
COPIES = {"Board page": (PAGE, "board.html"), "Board JSON": (API, "board.json")}
CONNECTIONS = 256
FIRST_VIEWS = 5
LOAD_ROUNDS = 2


@contextmanager
def started(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    child = subprocess.Popen([sys.executable, "-m", *command], text=True, **options)
    with child:
        try:
            yield child
        finally:
            child.terminate()


class ServedSite:
    """A site with the default settings, and the process that generates its runs."""

    def __init__(self, runs: int, stack: ExitStack) -> None:
        self.data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fullpass-bench-")))
        own = ("FULLPASS_", "DATABASE_URL", "REDIS_URL")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(own)} | {
            "FULLPASS_DATA": str(self.data),
            "DJANGO_SETTINGS_MODULE": "fullpass.settings",
        }
        command = ["perf.generated_site", str(runs)]
        self.generator = stack.enter_context(
            started(command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        self.published = 0
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = stack.enter_context(httpx.Client(timeout=120, trust_env=False))

    def hear(self) -> str:
        line = self.generator.stdout.readline() if self.generator.stdout else ""
        return line.strip() or sys.exit("The generator has ended.")

    def publish(self) -> None:
        print(file=self.generator.stdin, flush=True)
        self.hear()
        self.published += 1

    def get(self, path: str, **headers: str) -> httpx.Response:
        return self.client.get(self.url + path, headers=headers).raise_for_status()

    @contextmanager
    def serving(self) -> Iterator[None]:
        command = ["fullpass", "web", "--empty", f"--port={self.port}"]
        with started(command, env=self.environment, stdout=subprocess.DEVNULL) as server:
            while not self._answers():
                if server.poll() is not None:
                    sys.exit("The web server has ended.")
                time.sleep(0.2)
            yield

    def _answers(self) -> bool:
        try:
            return self.get("/healthz").is_success
        except httpx.HTTPError:
            return False


def first_views(large: ServedSite, small: ServedSite) -> Iterator[Result]:
    """Each view follows a publish of its own, so that no cache of any kind helps it."""

    def paths(site: ServedSite) -> dict[str, str]:
        a, b = [row["id"] for row in site.get(API).json()["results"] if row["runs"] > 1][:2]
        return {
            "board page": PAGE,
            "board JSON": API,
            "compare": f"/compare/?a={a}&b={b}",
            "grid": f"{PAGE}grid/",
            "JSON export": f"{PAGE}export.json",
            "task page": f"{PAGE}tasks/task-100/",
        }

    def seconds(site: ServedSite, path: str) -> float:
        site.publish()
        began = time.perf_counter()
        site.get(path)
        return time.perf_counter() - began

    on_large, on_small = paths(large), paths(small)
    for name in on_large:
        times = [
            (seconds(large, on_large[name]), seconds(small, on_small[name]))
            for _ in range(FIRST_VIEWS)
        ]
        slow, fast = (1000 * median(side) for side in zip(*times, strict=True))
        against = f"{fast:.0f} ms at a tenth of the runs"
        yield Result(f"First view: {name}", f"{slow:.0f} ms", against, slow / fast, at_most=12)


def visibility(site: ServedSite) -> Result:
    """On new connections, which the system spreads over the web processes."""
    path, current = f"{API}?model=generated-model-newcomer", []
    for _ in range(3):
        site.publish()
        for _ in range(8):
            rows = site.get(path, connection="close").json()["results"]
            current.append(sum(row["runs"] for row in rows) == site.published)
    measured, against = f"{sum(current)} show it", f"{len(current)} next requests"
    return Result("A publish is visible", measured, against, fmean(current), at_least=1)


def wrk(url: str, seconds: int, *more: str) -> tuple[float, int, int]:
    """Requests a second, requests, and errors."""
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-H", "Accept-Encoding: gzip", *more]
    said = subprocess.run(["wrk", *options, url], capture_output=True, text=True, check=True).stdout
    failures = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", said))
    return (
        float(re.findall(r"Requests/sec:\s*(\S+)", said)[0]),
        int(re.findall(r"(\d+) requests in", said)[0]),
        sum(map(int, re.findall(r"\d+", failures))),
    )


def copy_to_static_files(site: ServedSite) -> None:
    for path, name in COPIES.values():
        content = site.get(path).content
        (site.data / "static" / name).write_bytes(content)
        (site.data / "static" / f"{name}.gz").write_bytes(gzip.compress(content, 6, mtime=0))


def throughput(site: ServedSite, seconds: int) -> Iterator[Result]:
    for work, (path, name) in COPIES.items():
        sides = (path, f"/static/{name}")
        replies = [site.get(side, **{"accept-encoding": "gzip"}) for side in sides]
        if len({(reply.content, reply.num_bytes_downloaded) for reply in replies}) != 1:
            sys.exit(f"{path} and its static copy differ.")
        # So that every web process has started, and has made the page.
        for side in sides:
            wrk(site.url + side, 1)
        rounds = [[wrk(site.url + side, seconds) for side in sides] for _ in range(LOAD_ROUNDS)]
        live, static = (fmean(run[0] for run in side) for side in zip(*rounds, strict=True))
        against = f"{static:,.0f} requests/s as a static file"
        yield Result(work, f"{live:,.0f} requests/s", against, live / static, at_least=0.8)
        sent, errors = (sum(run[column] for run, _ in rounds) for column in (1, 2))
        work = f"{work} at {CONNECTIONS} connections"
        yield Result(work, f"{errors} errors", f"{sent:,} requests", errors / sent, at_most=0)


def tracked_links(site: ServedSite, seconds: int) -> Result:
    """Each request has an fbclid of its own, as each visitor from a post would."""
    script = site.data / "tracked.lua"
    script.write_text(
        f'n = 0\nrequest = function() n = n + 1 return wrk.format(nil, "{PAGE}?fbclid=" .. n) end'
    )
    wrk(site.url + PAGE, 1)
    tracked, plain = (wrk(site.url + PAGE, seconds, *more)[0] for more in (["-s", str(script)], []))
    measured, against = f"{tracked:,.0f} requests/s", f"{plain:,.0f} requests/s without"
    return Result("Board page with ?fbclid=", measured, against, tracked / plain, at_least=0.7)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="the other site gets a tenth")
    parser.add_argument("--seconds", type=int, default=4, help="of each round of load")
    options = parser.parse_args()
    if options.runs < 100 or not shutil.which("wrk"):
        parser.error("This needs wrk, and at least 100 runs.")
    with ExitStack() as stack:
        large, small = ServedSite(options.runs, stack), ServedSite(options.runs // 10, stack)
        print(small.hear(), flush=True)
        with small.serving():
            print(large.hear(), flush=True)
            with large.serving():
                results = [*first_views(large, small), visibility(large)]
                results += measure_page_load(large.url + PAGE)
                copy_to_static_files(large)
        # WhiteNoise lists its files when it starts.
        with large.serving():
            results += [*throughput(large, options.seconds), tracked_links(large, options.seconds)]
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
