"""Real servers on loopback, each stopped when its block ends."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import httpx
from playwright.sync_api import sync_playwright

from grading.environments.installers.chromium import find_chromium
from grading.options import GradingOptions
from tests.services import free_port, new_database, wait_for

FULLPASS = str(Path(sys.executable).with_name("fullpass"))
FINISHED = ("graded", "rejected", "cancelled")


@contextmanager
def process(command, log, **options):
    with log.open("ab") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(30)
        finally:
            child.kill()


@dataclass
class Site:
    """A data folder, and the `fullpass` command as its operator would run it."""

    folder: Path
    environment: dict
    program: str = FULLPASS
    port: int = 0

    @classmethod
    def at(cls, folder, program=FULLPASS, **variables):
        environment = {**os.environ, "FULLPASS_DATA": str(folder / "data"), **variables}
        if "DATABASE_URL" not in variables and (server := os.environ.get("TESTS_POSTGRESQL_URL")):
            environment["DATABASE_URL"] = new_database(server)
        environment.pop("DJANGO_SETTINGS_MODULE", None)
        return cls(folder, environment, program, free_port())

    @classmethod
    def migrated(cls, folder, **variables):
        """For a test that is not about the first start, which spends seconds on migrations."""
        site = cls.at(folder, **variables)
        if not site.environment.get("DATABASE_URL"):
            shutil.copytree(_migrated_data(), folder / "data")
        return site

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    @property
    def password(self):
        return re.search(r"with the password (\S+)", self.log)[1]

    def run(self, *arguments, check=True):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def token(self, name="keeper", maintainer=True):
        return self.run("token", name, *(["--maintainer"] if maintainer else [])).stdout.strip()

    def api(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=60)

    @contextmanager
    def serving(self, *arguments):
        command = [self.program, "serve", "--port", str(self.port), *arguments]
        log = self.folder / "serve.log"
        log.write_text("")
        with process(command, log, env=self.environment, cwd=self.folder) as server:
            wait_for(lambda: "Data: " in self.log or server.poll() is not None, what="the site")
            assert server.poll() is None, self.log
            yield server


@cache
def _migrated_data():
    # The tests' own data folder is removed when they end.
    site = Site.at(Path(mkdtemp(dir=os.environ["FULLPASS_DATA"])), DATABASE_URL="")
    (site.folder / "data").mkdir(mode=0o700)
    site.run("migrate", "--skip-checks")
    return site.folder / "data"


def wait_for_run(api, run_id, statuses=FINISHED, seconds=180):
    def arrived():
        run = api.get(f"runs/{run_id}/").json()
        return run if run["status"] in statuses else None

    return wait_for(arrived, seconds, f"run {run_id} to be {' or '.join(statuses)}")


@contextmanager
def browser_page(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(GradingOptions.from_environment())
        )
        page = browser.new_page(**options)
        page.set_default_timeout(60_000)
        yield page


def sign_in(page, site, username, password):
    page.goto(f"{site.url}/accounts/login/")
    page.fill("[name=login]", username)
    page.fill("[name=password]", password)
    page.press("[name=password]", "Enter")
    page.wait_for_url(lambda url: "/accounts/login/" not in url)
