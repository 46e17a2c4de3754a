"""`fullpass restore`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fullpass.management import base
from fullpass.operations.failures import reported_as
from fullpass.operations.restore import restore


class Command(base.ReportingCommand):
    help = "Fill an empty site from a backup."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        with reported_as("Nothing was restored"):
            restore(file)
        self.stdout.write(f"Restored {file}. Unfinished runs resume when the site starts.")
