"""The largest import that a site takes: `python -m perf.imports [PART...]`.

Each import is a POST to `imports/`, on SQLite, in a process of its own. That process reports its
processor time without Django's start-up, and its peak memory. Meanwhile this one keeps taking the
write lock, as a sign-in would, and notes its longest wait.
"""

import argparse
import json
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from perf.support.report import Result, memory_result, report, table
from tests.live import Site

TASKS = [f"task-{number}" for number in range(500)]
# The body is streamed from a file, as from a socket, so that no copy of the client's is counted.
POSTING = """
import json, time
from perf.support.report import peak_memory
from django.test import Client
client = Client(headers={{"Authorization": "Bearer {token}", "Host": "127.0.0.1"}})
client.get("/api/v1/runs/")
start = time.process_time()
with open("{path}", "rb") as body:
    sent = {{"wsgi.input": body, "CONTENT_TYPE": "{kind}", "CONTENT_LENGTH": "{size}"}}
    status = client.post("/api/v1/imports/", **sent).status_code
print(json.dumps([status, time.process_time() - start, peak_memory()]))
"""
FIELDS = {"benchmark": "generated", "publish": "true", "harness": "Generated"}


class Measured(NamedTuple):
    status: int
    seconds: float
    memory: int
    longest_wait: float


class Bench:
    def __init__(self, folder: Path) -> None:
        (folder / "tasks.txt").write_text("\n".join(TASKS))
        self._site = Site.at(folder)
        self._site.run("benchmark", "add", folder / "tasks.txt", "--slug=generated")
        self._token, self._database = self._site.token(), folder / "data/db.sqlite3"

    def post(self, path: Path) -> Measured:
        form = httpx.Request(
            "POST", "/", data=FIELDS, files={"file": (path.name, path.read_bytes())}
        )
        body = path.with_name("body")
        size = body.write_bytes(form.read())
        kind = form.headers["Content-Type"]
        code = POSTING.format(token=self._token, path=body, kind=kind, size=size)
        waits, done = [0.0], threading.Event()

        def write_meanwhile() -> None:
            with closing(sqlite3.connect(self._database, 3600, isolation_level=None)) as database:
                while not done.wait(0.1):
                    asked = time.perf_counter()
                    database.execute("BEGIN IMMEDIATE")
                    waits.append(time.perf_counter() - asked)
                    database.execute("COMMIT")

        writer = threading.Thread(target=write_meanwhile)
        writer.start()
        try:
            printed = self._site.run("shell", "--no-imports", "-c", code).stdout
        finally:
            done.set()
            writer.join()
        return Measured(*json.loads(printed.splitlines()[-1]), max(waits))


def stored(folder: Path, runs: int, models: int) -> Iterator[Result]:
    (folder / "r.csv").write_bytes(table(TASKS, runs, models))
    measured = Bench(folder).post(folder / "r.csv")
    assert measured.status == 201, measured
    work = f"{runs * len(TASKS):,} results in {models} row(s), in {measured.seconds:.1f} s"
    yield memory_result(work, measured.memory)
    wait = measured.longest_wait
    yield Result(f"{work}: another writer's wait", f"{wait:.2f} s", "2 s", wait / 2, at_most=1)


def refused(folder: Path) -> Iterator[Result]:
    """Files that are within the limit on size, and would be far larger once parsed."""
    size, bench = 31 * 2**20, Bench(folder)
    rows = "".join(f"m{number // 500},{TASKS[number % 500]},1\n" for number in range(size // 17))
    files = {
        "short rows.csv": f"model,task,resolved\n{rows}"[:size],
        "empty objects.json": f"[{'{},' * (size // 3)}{{}}]",
        "JSON rows.jsonl": '{"task": "task-1", "resolved": 1}\n' * 490_000,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
        measured = bench.post(folder / name)
        assert measured.status == 400, measured
        work = f"Refusing {name.split('.')[0]}, in {measured.seconds:.1f} s"
        yield memory_result(work, measured.memory)


PARTS = {
    "rows": lambda folder, runs: stored(folder, runs, models=runs),
    "repeats": lambda folder, runs: stored(folder, runs, models=1),
    "refused": lambda folder, _: refused(folder),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--runs", type=int, default=200, help="of 500 tasks each")
    options, results = parser.parse_args(), list[Result]()
    for name in options.parts or PARTS:
        with TemporaryDirectory(prefix="fullpass-benchmark-") as folder:
            results += PARTS[name](Path(folder), options.runs)
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
