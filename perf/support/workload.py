"""Send every request and run every command on one site, and measure what each costs."""

import gc
import io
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
from django.core.management import call_command
from django.db import connection
from django.test import Client, override_settings

from fullpass.client_download.wheel import client_wheel
from fullpass_client import cli
from leaderboard.models import User
from perf.support.generated_site import generate
from perf.support.inputs import Forms, command_lines
from perf.support.report import Cost, peak_memory
from submissions.jobs.sweep import sweep
from tests import every_route, factories
from tests.submissions.launches.offers import OFFER

# Does the work, and says how it ended.
Work = Callable[[], str]

TRIES = 3


def measure(runs: int, tasks: int, only: str) -> dict[str, Cost]:
    """For the process of an empty site, in an empty folder."""
    plain = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}}
    # Static files are not collected, and hashing a password is slow on purpose.
    override_settings(
        STORAGES=settings.STORAGES | plain,
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ALLOWED_HOSTS=["testserver", "localhost"],
        STATIC_ROOT=None,
        LAUNCH_CONFIG="launches.toml",
    ).enable()
    Path(settings.LAUNCH_CONFIG).write_text(OFFER)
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
    forms = Forms(site, keys, runs)

    def send(client: Client, method: str, route: str, address: str) -> str:
        if method == "GET":
            reply = client.get(address, forms.query(route))
        elif method == "PUT":
            reply = client.put(address, b"part")
        elif route.startswith("api/v1/launches/") or route.endswith("/batch/"):
            reply = client.post(address, forms.body(route), "application/json")
        else:
            reply = client.post(address, forms.body(route))
        # A streamed reply is made only as it is read.
        for _ in reply:
            pass
        return (
            "401"
            if reply.get("Location", "").startswith("/accounts/login/")
            else str(reply.status_code)
        )

    def attempt(person: User, method: str, route: str, address: str) -> Cost:
        """The best of a few, unless it is slow.

        The first may load a template or a library, and any may meet a whole garbage collection.
        """
        client = programs[person] if route.startswith(("api/v1/", "metrics")) else browser
        costs: list[Cost] = []
        while len(costs) < TRIES and sum(cost.seconds for cost in costs[1:]) < 0.5:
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
                if cost.status in ("401", "403", "404", "413"):
                    cost = attempt(site.maintainer, method, route, address)
                if cost.status != "405":
                    yield name, cost


def commands(site: SimpleNamespace, keys: list[str], runs: int) -> Iterator[tuple[str, Work]]:
    Authenticator.objects.create(user=site.member, type="totp", data={})
    for line in command_lines(keys, runs):
        if line.startswith("restore"):
            call_command("flush", interactive=False)
        # A command has a process of its own, with no garbage of the routes'.
        gc.collect()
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
