"""What a task costs the site, through Celery, Redis and PostgreSQL: `python -m perf.jobs`."""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import redis

from perf.support.report import Result, report, run_in
from tests.live import Site, process
from tests.services import PostgreSQL, Redis, wait_for

WORKERS, SLOTS = 2, 4
# Without the statements that this command sends.
COUNTS = """
SELECT sum(calls) FILTER (WHERE query NOT LIKE '%/* perf */%'), sum(wal_bytes),
    pg_current_xact_id()::text::bigint
FROM pg_stat_statements /* perf */
"""
PROGRESS = "SELECT status /* perf */ FROM leaderboard_run"
DONE = "SELECT count(*) /* perf */ FROM leaderboard_taskresult WHERE full_pass"
CONNECTIONS = "SELECT count(*) - 1 /* perf */ FROM pg_stat_activity WHERE client_port > 0"


class CountingPostgreSQL(PostgreSQL):
    def command(self) -> list[str]:
        return [*super().command(), "-c", "shared_preload_libraries=pg_stat_statements"]


def processor_seconds(pid: int) -> float:
    """Of a process and its children, whether they have ended or not."""
    try:
        times = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    own = sum(map(int, times)) / os.sysconf("SC_CLK_TCK")
    return own + sum(processor_seconds(int(child)) for child in children)


def measure(tasks: int) -> dict[str, float]:
    """For each task, from the first result to the run's being graded and ranked."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="fullpass-benchmark-")))
        server, broker = stack.enter_context(CountingPostgreSQL()), stack.enter_context(Redis())
        site = Site.at(
            folder, DATABASE_URL=server.url, REDIS_URL=broker.url, FULLPASS_GRADING_SLOTS=str(SLOTS)
        )
        command = run_in(site, "perf.support.instant_tasks.upload", tasks)
        database = stack.enter_context(psycopg.connect(server.url, autocommit=True))
        database.execute("CREATE EXTENSION pg_stat_statements")
        log = folder / "workers.log"
        workers = [
            stack.enter_context(process(command, log, env=site.environment)) for _ in range(WORKERS)
        ]

        def ask(query: str) -> float:
            return database.execute(query).fetchall()[0][0]

        def totals() -> dict[str, float]:
            statements, written, commits = map(float, database.execute(COUNTS).fetchall()[0])
            with redis.Redis.from_url(broker.url) as client:
                commands = client.info()["total_commands_processed"]
            return {
                "tasks": ask(DONE),
                "ms on the clock": 1000 * time.perf_counter(),
                "ms in workers": 1000 * sum(processor_seconds(each.pid) for each in workers),
                "ms in PostgreSQL": 1000 * processor_seconds(server.process.pid),
                "ms in Redis": 1000 * processor_seconds(broker.process.pid),
                "statements": statements,
                "commits that write": commits,
                "KB of write-ahead log": written / 1000,
                "Redis commands": commands,
            }

        # By then the workers have started, which is no task's cost.
        wait_for(lambda: ask(DONE) >= min(2 * WORKERS * SLOTS, tasks // 2), what=str(log))
        before = totals()
        wait_for(lambda: ask(PROGRESS) != "grading", 120 + tasks, "the run")
        after, connections = totals(), ask(CONNECTIONS)
        if after["tasks"] != tasks or ask(PROGRESS) != "graded":
            sys.exit(f"The run was not graded:\n{log.read_text()}")
    timed = max(1, after.pop("tasks") - before["tasks"])
    each = {name: (total - before[name]) / timed for name, total in after.items()}
    listed = ", ".join(f"{figure:.1f} {name}" for name, figure in each.items())
    print(f"Each of {tasks:,} tasks: {listed}. {connections} connections.", flush=True)
    return each


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=500, help="of the smaller run")
    tasks = parser.parse_args().tasks
    few, many = measure(tasks), measure(10 * tasks)
    short, long = (
        n * each["ms on the clock"] / 1000 for n, each in ((tasks, few), (10 * tasks, many))
    )
    own = sum(figure for name, figure in many.items() if name.startswith("ms in"))
    return report(
        [
            Result(
                f"{10 * tasks:,} tasks",
                f"{long:.1f} s",
                f"{short:.1f} s for a tenth",
                long / short,
                at_most=11,
            ),
            Result("Processor time for a task", f"{own:.1f} ms", "50 ms", own / 50, at_most=1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
