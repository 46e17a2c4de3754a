"""`fullpass serve`."""

import http.client
import ipaddress
import logging
import os
import socket
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from fullpass.bundled import load_bundled
from fullpass.first_maintainer import sign_in_advice
from fullpass.management.base import SiteCommand
from fullpass.processes import Supervisor, stop_signal, web_command, worker_command
from fullpass.setup import collect_static_files, setup_lock
from grading.options import GradingOptions
from grading.requirements import diagnose
from submissions.jobs.sweep import sweep
from submissions.models import Job

logger = logging.getLogger(__name__)

VALIDATION_SLOTS = 2


class Command(SiteCommand):
    help = "Run the site, its workers and the sweep."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument("--empty", action="store_true", help="load no bundled data")
        parser.add_argument(
            "--no-sandbox",
            action="store_true",
            help="run submitted code unconfined; only on a loopback address",
        )

    def handle(self, *, host: str, port: int, empty: bool, no_sandbox: bool, **_: Any) -> None:
        stop = stop_signal()
        if no_sandbox:
            os.environ["FULLPASS_NO_SANDBOX"] = "1"
        options = GradingOptions.from_environment()
        address = _free_address(host, port)
        if not options.sandbox and not address.is_loopback:
            raise CommandError("--no-sandbox lets any submitter run code here. Use 127.0.0.1.")
        for finding in diagnose(options):
            if finding.required and not finding.ok:
                self.stderr.write(f"Runs cannot be graded: {finding.detail}\n  {finding.remedy}")
        collect_static_files()
        with setup_lock():
            advice = sign_in_advice()
            if not empty:
                load_bundled()

        commands = {
            "web server": web_command(str(address), port, settings.WEB_WORKERS),
            "validation worker": worker_command(Job.Queue.VALIDATION, VALIDATION_SLOTS),
            "grading worker": worker_command(Job.Queue.GRADING, settings.GRADING_SLOTS),
        }
        local = "127.0.0.1" if address.is_unspecified else str(address)
        with Supervisor(commands) as supervisor:
            _wait_until_ready(local, port, supervisor, stop)
            url = settings.SITE_URL or f"http://{f'[{local}]' if ':' in local else local}:{port}"
            self.stdout.write(f"Fullpass is at {url}/\n{advice}\nData: {settings.DATA_DIR}")
            self.stdout.flush()
            while not stop.wait(settings.SWEEP_SECONDS):
                supervisor.restart_ended()
                try:
                    sweep()
                except Exception:
                    logger.exception("The sweep failed, and will run again")
                connection.close()


def _free_address(host: str, port: int) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """granian shares a port that is taken, without a word; so look first."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return ipaddress.ip_address(probe.getsockname()[0])
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Try --port.") from error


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
