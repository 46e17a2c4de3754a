"""`fullpass delete-user`."""

from argparse import ArgumentParser
from typing import Any

from fullpass.accounts import people
from fullpass.accounts.deletion import delete_account
from fullpass.management.base import SiteCommand


class Command(SiteCommand):
    help = "Delete an account, and withdraw its runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", metavar="USER")

    def handle(self, *, username: str, **_: Any) -> None:
        user = people.named(username)
        delete_account(user, None)
        self.stdout.write(f"Deleted {username}. The event log now says {user.username}.")
