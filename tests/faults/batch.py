"""Tiny runs with differing scores, and a judge that can keep their tasks in flight."""

import threading
from contextlib import contextmanager

from tests import factories
from tests.judge_scripts import judge_giving
from tests.live import wait_for_run
from tests.scripted_model import http_error, scripted_model
from tests.services import wait_for

# The wait leaves time to freeze a worker in the middle of a check.
FIRST_CHECK = """
def criterion_1(page):
    page.wait_for_timeout(3000)
    assert "one" in page.inner_text("body")
"""
# What each run's apps say, and the verdicts that this earns.
APPS = [
    {"judged": "one, verdict-PARTIAL", "checked": "one two"},
    {"judged": "verdict-PASS", "checked": "one"},
    {"judged": "one, verdict-FAIL", "checked": "one two"},
]
VERDICTS = [
    {"judged": ["PASS", "PARTIAL"], "checked": ["PASS", "PASS"]},
    {"judged": ["FAIL", "PASS"], "checked": ["PASS", "FAIL"]},
    {"judged": ["PASS", "FAIL"], "checked": ["PASS", "PASS"]},
]


def benchmark_folder(folder):
    factories.benchmark_folder(folder, tracks={"judged": "", "checked": ""})
    return factories.write_files(folder, {"cases/judged/checks.py": FIRST_CHECK})


class Judge:
    def __init__(self):
        self.answering, self.down, self.held = threading.Event(), False, []
        self.answering.set()

    def __call__(self, request):
        if not self.answering.is_set():
            self.held.append(request)
            self.answering.wait(300)
        if self.down:
            return http_error(503)
        verdicts = (v for v in ("PASS", "PARTIAL") if f"verdict-{v}" in request.text)
        return judge_giving(next(verdicts, "FAIL"))(request)

    @contextmanager
    def holding(self):
        self.held = []
        self.answering.clear()
        try:
            yield
        finally:
            self.answering.set()

    def await_calls(self, count):
        wait_for(lambda: len(self.held) >= count, 280, f"{count} tasks to reach the judge")


@contextmanager
def serving_judge():
    judge = Judge()
    with scripted_model(judge) as server:
        judge.environment = server.environment() | {"FULLPASS_JUDGE_MODE": "evidence"}
        yield judge


class Batch:
    """The runs that the site has accepted, each with the index of its apps."""

    def __init__(self, api):
        self.api, self.accepted = api, {}

    def request(self, kind):
        files = {f"{t}/index.html": f"<p>This app says {s}.</p>" for t, s in APPS[kind].items()}
        tags = {"benchmark": "demo", "harness": "h", "harness_version": "1"}
        return tags | {"model": f"example-{len(self.accepted)}"}, factories.zip_bytes(files)

    def offer(self, kind):
        tags, archive = self.request(kind)
        reply = self.api.post("runs/", data=tags, files={"archive": archive})
        if reply.status_code == 202:
            self.accepted[reply.json()["id"]] = kind
        return reply

    def submit(self, kind=None):
        reply = self.offer(len(self.accepted) % len(APPS) if kind is None else kind)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def outcome(self, run_id):
        """Waits for it."""
        run = wait_for_run(self.api, run_id, seconds=300)
        assert run["status"] == "graded", run
        tasks = self.api.get(f"runs/{run_id}/tasks/").json()["results"]
        # A result's address names its assessment, and so differs between equal runs.
        return run["scores"], {task["task"]: task | {"url": None} for task in tasks}

    def finish(self):
        """Every run gets the verdicts that its apps earn. Returns the outcomes."""
        outcomes = {run_id: self.outcome(run_id) for run_id in self.accepted}
        for run_id, (_, tasks) in outcomes.items():
            verdicts = {key: [c["verdict"] for c in t["criteria"]] for key, t in tasks.items()}
            assert verdicts == VERDICTS[self.accepted[run_id]], run_id
        return outcomes


def assert_graded_once(query, runs):
    counts = query(
        "SELECT (SELECT count(*) FROM leaderboard_assessment WHERE run_id = run.id), "
        "(SELECT count(*) FROM leaderboard_event WHERE run_id = run.id AND tag = 'run.graded') "
        "FROM leaderboard_run run"
    )
    assert counts == [(1, 1)] * runs


def assert_unavailable(reply, cause):
    assert reply.status_code == 503, reply.text
    assert int(reply.headers["Retry-After"]) > 0
    assert any(word in reply.json()["errors"][0]["message"] for word in cause.split("|"))
