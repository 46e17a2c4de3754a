"""Time every route and command, on a usual site and at ten times its runs and its tasks."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from perf.support.report import MB, Cost, Result, report, run_in
from tests.live import Site
from tests.services import PostgreSQL

DATABASES = ("SQLite", "PostgreSQL")
# Times the runs, and times the tasks.
SIZES = ((1, 1), (10, 1), (1, 10))


def costs(database: str, runs: int, tasks: int, only: str) -> dict[str, Cost]:
    with TemporaryDirectory(prefix="fullpass-benchmark-") as folder, ExitStack() as stack:
        url = stack.enter_context(PostgreSQL()).url if database == "PostgreSQL" else ""
        # A parallel query's other processes would not be counted.
        serial = "-c max_parallel_workers_per_gather=0"
        site = Site.at(Path(folder), DATABASE_URL=url, REDIS_URL="", PGOPTIONS=serial)
        print(f"{database}: {runs:,} runs of {tasks:,} tasks", file=sys.stderr)
        found = run_in(site, "perf.support.workload.measure", runs, tasks, only)
    return {name: Cost(*cost) for name, cost in found.items()}


def results(database: str, runs: int, tasks: int, only: str) -> Iterator[Result]:
    usual, *larger = (costs(database, r * runs, t * tasks, only) for r, t in SIZES)
    for name, base in usual.items():
        large = [each[name] for each in larger]
        is_route = not name.startswith("fullpass ")
        faults = {
            "status": any(cost.status != base.status for cost in large),
            "queries": is_route and any(cost.queries > base.queries for cost in large),
            "memory": is_route and any(cost.memory > 300 * MB for cost in large),
        }
        yield Result(
            f"{database}: {name} ({base.status})",
            "; ".join(map(str, large)),
            str(base),
            max(cost.seconds for cost in large) / base.seconds,
            at_most=11,
            misses=[what for what, missed in faults.items() if missed],
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=80, help="of the usual site")
    parser.add_argument("--tasks", type=int, default=120, help="of the usual site")
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    parser.add_argument("--only", default="", metavar="REGEX", help="the routes and commands")
    given = parser.parse_args()
    databases = [given.database] if given.database else DATABASES
    found = [row for db in databases for row in results(db, given.runs, given.tasks, given.only)]
    print("\nEach is processor time, queries and peak memory: at ten times the runs; the tasks.")
    return report(found)


if __name__ == "__main__":
    sys.exit(main())
