"""`fullpass remove-second-factor`."""

from argparse import ArgumentParser
from typing import Any

from fullpass.accounts import people
from fullpass.management.base import SiteCommand


class Command(SiteCommand):
    help = "Let someone who has lost their second factor sign in without it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", metavar="USER")

    def handle(self, *, username: str, **_: Any) -> None:
        people.remove_second_factor(people.named(username), None, "On the command line")
        self.stdout.write(f"{username} now signs in with no second factor.")
