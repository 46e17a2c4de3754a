"""A site of separate processes on real PostgreSQL, Redis and S3, for faults to strike."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg

from grading.sandbox.processes import descendants
from tests import factories, services
from tests.faults.batch import Batch, benchmark_folder, serving_judge
from tests.live import Site
from tests.services import wait_for

GRADERS = ("grader-1", "grader-2", "grader-3")
LEASE_SECONDS = 20
QUICK = {"FULLPASS_LEASE_SECONDS": str(LEASE_SECONDS), "FULLPASS_SWEEP_SECONDS": "1"}


def signal_tree(process, number):
    """A process that we started, and all below it. Returns their ids."""
    tree = [process.pid, *descendants(process.pid)]
    for pid in tree:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return tree


def command_line(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


def is_grading(process):
    # The fork server outlives each task, and its children have its command line.
    commands = map(command_line, descendants(process.pid))
    return sum("grading.process.fork_server" in command for command in commands) > 1


class Deployment:
    def __init__(self, folder, stack, **variables):
        self.postgresql = stack.enter_context(services.PostgreSQL())
        self.redis = stack.enter_context(services.Redis())
        self.s3 = stack.enter_context(services.S3())
        self.judge = stack.enter_context(serving_judge())
        self.site = Site.at(
            folder,
            DATABASE_URL=self.postgresql.url,
            REDIS_URL=self.redis.url,
            FULLPASS_WEB_WORKERS="1",
            FULLPASS_GRADING_SLOTS="1",
            **self.s3.environment | self.judge.environment | variables,
        )
        self.commands = {
            "web": ["web", "--empty", f"--port={self.site.port}"],
            "sweep": ["sweep"],
            "validator": ["worker", "--queue=validation"],
            **{name: ["worker", "--queue=grading"] for name in GRADERS},
        }
        self.processes = {}
        stack.callback(self._kill_all)
        for name in self.commands:
            self.start(name)
        self.site.run("benchmark", "add", benchmark_folder(folder / "demo"), "--slug=demo")
        self.batch = Batch(self.site.api(self.site.token()))
        self.await_web()

    def start(self, name):
        data = {"FULLPASS_DATA": str(self.site.folder / name)}
        with (self.site.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [self.site.program, *self.commands[name]],
                env=self.site.environment | data,
                stdout=log,
                stderr=log,
            )

    def kill(self, name):
        signal_tree(self.processes[name], signal.SIGKILL)
        self.processes.pop(name).wait()

    def _kill_all(self):
        for name, process in list(self.processes.items()):
            if process.poll() is None:
                self.kill(name)

    def await_web(self):
        def answers():
            with suppress(httpx.TransportError):
                return self.batch.api.get("runs/").is_success

        wait_for(answers, what="the API")

    def query(self, sql):
        with psycopg.connect(self.postgresql.url) as connection:
            return connection.execute(sql).fetchall()

    def jobs(self, condition):
        """The attempt of each job that meets the condition, by its id."""
        return dict(self.query(f"SELECT id, attempt FROM submissions_job WHERE {condition}"))

    def busy_graders(self):
        return [name for name in GRADERS if is_grading(self.processes[name])]

    def publish_a_row(self):
        """On a board of its own, since a scripted judge's verdicts are never published."""
        folder = factories.benchmark_folder(self.site.folder / "plain", tracks={"a": ""})
        self.site.run("benchmark", "add", folder, "--slug=plain")
        tags = {"benchmark": "plain", "model": "on-board", "harness": "h", "harness_version": "1"}
        archive = {"archive": factories.zip_bytes(factories.run_files(["a"]))}
        reply = self.batch.api.post("runs/", data=tags | {"publish": "true"}, files=archive)
        return reply.json()["id"]

    def board_is_up(self):
        paths = ("/b/plain/", "/api/v1/benchmarks/plain/leaderboard/")
        replies = [httpx.get(self.site.url + path, timeout=60) for path in paths]
        return all(reply.is_success and "on-board" in reply.text for reply in replies)


@contextmanager
def deployment(folder, **variables):
    with ExitStack() as stack:
        yield Deployment(folder, stack, **variables)
