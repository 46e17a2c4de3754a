"""`fullpass web`."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from fullpass.management.base import SiteCommand
from fullpass.startup.starting import add_web_arguments, free_address, prepare_web
from fullpass.startup.supervisor import replace_process, web_command


class Command(SiteCommand):
    help = "Run the web server alone."
    waits_seconds = 120

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_web_arguments(parser)

    def handle(self, *, host: str, port: int, empty: bool, **_: Any) -> None:
        address = free_address(host, port)
        self.stdout.write(f"Serving on {host}:{port}\n{prepare_web(empty=empty)}")
        replace_process(web_command(str(address), port, settings.WEB_WORKERS))
