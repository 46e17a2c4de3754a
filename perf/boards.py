"""How fast a cached board is served: `python -m perf.boards [FULLPASS]`. It needs wrk."""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from perf.support.page_load import measure_page_load
from perf.support.report import Result, report, table
from tests.live import FULLPASS, Site, process
from tests.services import listens, wait_for

PAGE = "/b/generated/"
PATHS = {"Board page": PAGE, "Board JSON": "/api/v1/benchmarks/generated/leaderboard/"}
TASKS = [f"task-{number}" for number in range(50)]
CONNECTIONS = 256


@contextmanager
def served(program: str, rows: int) -> Iterator[Site]:
    """A site with the default settings, and a board of imported rows."""
    with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
        site = Site.at(Path(folder), program)
        Path(folder, "tasks.txt").write_text("\n".join(TASKS))
        Path(folder, "results.csv").write_bytes(table(TASKS, rows, models=rows))
        site.run("benchmark", "add", "tasks.txt", "--slug=generated")
        site.run("import", "results.csv", "--benchmark=generated", "--harness=Generated")
        web = [program, "web", "--empty", f"--port={site.port}"]
        with process(web, site.folder / "web.log", env=site.environment, cwd=folder):
            wait_for(lambda: listens(site.port), what="the web server")
            yield site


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


def warm_up(url: str, seconds: int) -> None:
    """Each web process starts and makes the page, which can outlast a round on a busy machine."""
    wait_for(lambda: wrk(url, seconds)[1] > 2 * CONNECTIONS, what="answers under load")


def throughput(sites: list[Site], seconds: int, rounds: int) -> Iterator[Result]:
    """The sites take turns, so that a change in the machine's speed meets both."""
    for work, path in PATHS.items():
        for site in sites:
            warm_up(site.url + path, seconds)
        loads = [[wrk(site.url + path, seconds) for site in sites] for _ in range(rounds)]
        rate, *others = (median(load[0] for load in side) for side in zip(*loads, strict=True))
        measured = f"{rate:,.0f} requests/s"
        for other in others:
            yield Result(work, measured, f"{other:,.0f} requests/s", rate / other, at_least=0.9)
        sent, errors = (sum(ours[column] for ours, *_ in loads) for column in (1, 2))
        work, measured = f"{work} at {CONNECTIONS} connections", f"{errors} errors at {measured}"
        yield Result(work, measured, f"{sent:,} requests", errors / sent, at_most=0)


def tracked_links(site: Site, seconds: int) -> Result:
    """Each request has an fbclid of its own, as each visitor from a post would."""
    script = site.folder / "tracked.lua"
    script.write_text(
        f'n = 0\nrequest = function() n = n + 1 return wrk.format(nil, "{PAGE}?fbclid=" .. n) end'
    )
    tracked, plain = (wrk(site.url + PAGE, seconds, *more)[0] for more in (["-s", str(script)], []))
    measured, against = f"{tracked:,.0f} requests/s", f"{plain:,.0f} requests/s without"
    return Result("Board page with ?fbclid=", measured, against, tracked / plain, at_least=0.7)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", metavar="FULLPASS", help="another release's command")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--seconds", type=int, default=2, help="of each round of load")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("This needs wrk.")
    with ExitStack() as stack:
        programs = filter(None, [FULLPASS, options.other])
        sites = [stack.enter_context(served(program, options.rows)) for program in programs]
        results = [
            *throughput(sites, options.seconds, options.rounds),
            tracked_links(sites[0], options.seconds),
            *measure_page_load(sites[0].url + PAGE),
        ]
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
