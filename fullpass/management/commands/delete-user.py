"""`fullpass delete-user`."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from fullpass.accounts.deletion import delete_account
from fullpass.management.base import SiteCommand
from leaderboard.models import User


class Command(SiteCommand):
    help = "Delete an account, and withdraw its runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", metavar="USER")

    def handle(self, *, username: str, **_: Any) -> None:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f"No user is named {username!r}.")
        delete_account(user, None)
        self.stdout.write(f"Deleted {username}. The event log now says {user.username}.")
