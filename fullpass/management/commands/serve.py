"""`fullpass serve`."""

import http.client
import os
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from fullpass.http.proxies import has_public_name
from fullpass.management.base import SiteCommand, reporting_failures
from fullpass.startup.starting import add_web_arguments, free_address, only_server, prepare_web
from fullpass.startup.supervisor import Supervisor, stop_signal, web_command, worker_commands
from fullpass.startup.sweeping import keep_sweeping
from grading.doctor import diagnose
from grading.options import GradingOptions


class Command(SiteCommand):
    help = "Run the site, its workers and the sweep."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_web_arguments(parser)
        parser.add_argument(
            "--no-sandbox",
            action="store_true",
            help="run submitted code unconfined; only for a site that no other machine reaches",
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        # Before migrating, which must not happen under a running site of an older release.
        with reporting_failures(), only_server():
            return super().execute(*args, **options)

    def handle(self, *, host: str, port: int, empty: bool, no_sandbox: bool, **_: Any) -> None:
        stop = stop_signal()
        if no_sandbox:
            os.environ["FULLPASS_NO_SANDBOX"] = "1"
        options = GradingOptions.from_environment()
        address = free_address(host, port)
        if not options.sandbox and (
            not address.is_loopback or settings.PROXIES or has_public_name()
        ):
            raise CommandError(
                "--no-sandbox lets any submitter run code here, so no other machine may reach the "
                "site. Use 127.0.0.1, and unset FULLPASS_URL, FULLPASS_HOSTS and FULLPASS_PROXIES."
            )
        for finding in diagnose(options):
            if finding.required and not finding.ok:
                self.stderr.write(f"Runs cannot be graded: {finding.detail}\n  {finding.remedy}")
        advice = prepare_web(empty=empty)

        web = web_command(str(address), port, settings.WEB_WORKERS)
        commands = {"web server": web, **worker_commands()}
        local = "127.0.0.1" if address.is_unspecified else str(address)
        with Supervisor(commands) as supervisor:
            _wait_until_ready(local, port, supervisor, stop)
            url = settings.SITE_URL or f"http://{f'[{local}]' if ':' in local else local}:{port}"
            self.stdout.write(f"Fullpass is at {url}/\n{advice}\nData: {settings.DATA_DIR}")
            self.stdout.flush()
            keep_sweeping(stop, supervisor.restart_ended)


def _wait_until_ready(host: str, port: int, supervisor: Supervisor, stop: threading.Event) -> None:
    while not stop.wait(0.1):
        if ended := supervisor.ended():
            raise CommandError(f"The {ended[0]} did not start. Its error is above.")
        probe = http.client.HTTPConnection(host, port, timeout=5)
        try:
            probe.request("GET", "/healthz", headers={"Host": "localhost"})
            if probe.getresponse().status == 200:
                return
        except OSError:
            continue
        finally:
            probe.close()
