"""Every route and command, each with an input that grows with the site, and what it costs."""

import io
import json
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command, get_commands
from django.db import connection
from django.test import Client, override_settings

from fullpass.client_download.wheel import client_wheel
from fullpass_client import cli
from leaderboard.models import User
from perf.generated_site import generate
from perf.planted_log import write_planted_log
from perf.report import Cost, peak_memory, table
from submissions.jobs.sweep import sweep
from tests import every_route, factories

# Does the work, and says how it ended.
Work = Callable[[], str]

TRIES = 3
ELSEWHERE = {
    "calibrate": "grades as perf.grading does, with a model",
    "doctor": "has no input",
    "grade": "perf.grading",
    "launch": "asks the routes under api/v1/launches/",
    "serve": "runs web and worker",
    "solve": "perf.containers and perf.gateway",
    "submit": "perf.intake",
    "web": "perf.boards",
    "worker": "perf.jobs",
}


def measure(runs: int, tasks: int, only: str) -> dict[str, Cost]:
    """For the process of an empty site, in an empty folder."""
    plain = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}}
    # Static files are not collected, and hashing a password is slow on purpose.
    override_settings(
        STORAGES=settings.STORAGES | plain,
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ALLOWED_HOSTS=["testserver", "localhost"],
        STATIC_ROOT=None,
    ).enable()
    # In another process, whose memory is then not counted.
    with ProcessPoolExecutor(1) as pool:
        site = pool.submit(generate, Path.cwd(), runs, tasks).result()
    keys = list(site.version.tasks.values_list("key", flat=True))
    costs = dict(routes(site, keys, runs, only))
    wanted = (each for each in commands(site, keys, runs) if re.search(only, each[0]))
    return costs | {name: cost_of(work) for name, work in wanted}


def cost_of(work: Work) -> Cost:
    """With nothing cached. The time is the processor's, here and in PostgreSQL's backend."""
    queries = 0

    def counting(execute: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(*arguments)

    def clock() -> float:
        if connection.vendor == "sqlite":
            return time.process_time()
        connection.ensure_connection()
        backend = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat")
        return time.process_time() + int(backend.read_text().split()[0]) / 1e9

    cache.clear()
    # This lowers the process's peak memory to what it holds now.
    Path("/proc/self/clear_refs").write_text("5")
    start = clock()
    with connection.execute_wrapper(counting):
        status = work()
    return Cost(clock() - start, queries, peak_memory(), status)


def routes(
    site: SimpleNamespace, keys: list[str], runs: int, only: str
) -> Iterator[tuple[str, Cost]]:
    """Each method of each route, as the owner or else a maintainer. What it writes is undone."""
    browser = Client()
    programs = {person: factories.api_client(person) for person in (site.owner, site.maintainer)}
    results = table(keys, runs // 20 + 1, models=runs)
    archive = factories.zip_bytes(factories.run_files(keys))
    rows = {side: entry.row_id for side, entry in zip("ab", site.entries, strict=True)}
    form = every_route.TAGS | {"task": "b", "reason": "Why", "size": 4, "key": "new"}

    def send(client: Client, method: str, route: str, address: str) -> str:
        data: dict[str, Any] = dict(form)
        if route in ("submit/", "api/v1/runs/"):
            data["archive"] = SimpleUploadedFile("run.zip", archive)
        elif "import" in route:
            data = {
                "benchmark": "demo",
                "harness": "H",
                "file": SimpleUploadedFile("r.csv", results),
            }
        if method == "GET":
            reply = client.get(address, rows | {"benchmark": "demo"} if _takes_query(route) else {})
        else:
            reply = client.post(address, data) if method == "POST" else client.put(address, b"part")
        # A streamed reply is made only as it is read.
        for _ in reply:
            pass
        return (
            "401"
            if reply.get("Location", "").startswith("/accounts/login/")
            else str(reply.status_code)
        )

    def attempt(person: User, method: str, route: str, address: str) -> Cost:
        """The best of a few, unless it is slow. The first may load a template or a library."""
        client = programs[person] if route.startswith(("api/v1/", "metrics")) else browser
        costs: list[Cost] = []
        while len(costs) < TRIES and sum(cost.seconds for cost in costs[1:]) < 0.1:
            with every_route.undone():
                if client is browser:
                    browser.cookies.clear()
                    browser.force_login(person)
                costs.append(cost_of(partial(send, client, method, route, address)))
            if costs[0].seconds > 2:
                break
        return min(costs[1:] or costs)

    for route in every_route.routes():
        run = site.private if route.endswith(("/publish/", "queue/<uuid:id>/")) else site.published
        values = every_route.parameters(site, route, run)
        if route.startswith("client/"):
            values["name"] = client_wheel().file_name
        address = every_route.address(route, values)
        for method in ("GET", "PUT" if "/parts/" in route else "POST"):
            if re.search(only, name := f"{method} /{route}"):
                cost = attempt(site.owner, method, route, address)
                if cost.status in ("401", "403", "404"):
                    cost = attempt(site.maintainer, method, route, address)
                if cost.status != "405":
                    yield name, cost


def _takes_query(route: str) -> bool:
    return route.endswith(("compare/", "template.csv"))


def commands(site: SimpleNamespace, keys: list[str], runs: int) -> Iterator[tuple[str, Work]]:
    """In order, since some change the site. A command that is named nowhere stops the table."""
    folder = Path.cwd()
    factories.benchmark_folder(folder / "tasks", dict.fromkeys(keys, "X"))
    (folder / "many.csv").write_bytes(table(keys, runs // 20 + 1, models=runs))
    for side in ("base", "new"):
        (folder / f"{side}.csv").write_bytes(table(keys, runs // 50 + 1, models=1))
    met = [{"req": "Generated.", "verdict": "PASS"}]
    (folder / "cases.json").write_text(json.dumps([{"uuid": k, "rubrics": met} for k in keys]))
    (folder / "met.json").write_text(json.dumps([{"uuid": k, "requirements": met} for k in keys]))
    write_planted_log(folder / "log.jsonl", 10 * len(keys))
    Authenticator.objects.create(user=site.member, type="totp", data={})
    lines = [
        "score --cases cases.json --results met.json",
        "compare base.csv new.csv",
        "harbor export tasks --out exported",
        "curate log.jsonl --out drafts",
        "token lab",
        "team crew --add keeper",
        "remove-second-factor member",
        "sweep",
        "clean",
        "backup site.tar.gz",
        "import many.csv --benchmark demo --harness H",
        "benchmark add tasks --slug other",
        "delete-user lab",
        "restore site.tar.gz",
    ]
    ours = {name for name, app in get_commands().items() if app == "fullpass"} | set(cli.COMMANDS)
    forgotten = ours - {line.split()[0] for line in lines} - set(ELSEWHERE)
    assert not forgotten, f"Give {forgotten} an input in perf/workload.py."
    for line in lines:
        if line.startswith("restore"):
            call_command("flush", interactive=False)
        yield f"fullpass {line}", partial(_run, line.split())


def _run(words: list[str]) -> str:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if words[0] == "score":
            cli.main(words)
        elif words[0] == "sweep":
            # The command repeats this for ever.
            sweep()
        else:
            call_command(*words)
    return "done"
