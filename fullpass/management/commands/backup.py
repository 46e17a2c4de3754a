"""`fullpass backup`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fullpass.management import base
from fullpass.operations.backup import back_up
from fullpass.operations.failures import reported_as
from fullpass_formats.limits import size_in_words


class Command(base.ReportingCommand):
    help = "Write the database and its files into one archive."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        with reported_as("No backup was written"):
            back_up(file)
        self.stdout.write(f"Wrote {file} ({size_in_words(file.stat().st_size)}).")
