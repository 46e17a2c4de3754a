"""`fullpass clean`."""

from argparse import ArgumentParser
from typing import Any

from fullpass.management.base import SiteCommand
from fullpass.operations.cleaning import clean
from fullpass.operations.failures import reported_as


class Command(SiteCommand):
    help = "Delete unused files, expired sessions and old evidence."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count, and change nothing")

    def handle(self, *, dry_run: bool, **_: Any) -> None:
        with reported_as("The clean-up stopped"):
            cleaned = clean(dry_run=dry_run)
        verb = "Would delete" if dry_run else "Deleted"
        self.stdout.write(
            f"{verb} expired sessions: {cleaned.sessions}\n"
            f"{verb} the evidence files of old assessments: {cleaned.assessments}\n"
            f"{verb} unused files: {cleaned.files_deleted}\n"
            f"Unused for less than a day, and so kept: {cleaned.files_waiting}"
        )
