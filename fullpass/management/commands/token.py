"""`fullpass token`."""

from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.db import transaction

from fullpass.accounts import people
from fullpass.management.base import SiteCommand
from leaderboard.access import owner_named
from leaderboard.accounts.tokens import DEFAULT_DAYS, issue_token
from leaderboard.models import ApiToken, User


class Command(SiteCommand):
    help = "Print a new API token, creating the user if need be."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", metavar="USER")
        parser.add_argument("--maintainer", action="store_true", help="make the user a maintainer")
        parser.add_argument("--team", default="", metavar="NAME", help="act for this team alone")
        parser.add_argument(
            "--scope", choices=ApiToken.Scope.values, default="", help="default: the user's widest"
        )
        parser.add_argument(
            "--days", type=int, default=DEFAULT_DAYS, metavar="N", help="default: %(default)s"
        )

    @transaction.atomic
    def handle(
        self, *, username: str, maintainer: bool, team: str, scope: str, days: int, **_: Any
    ) -> None:
        user = User.objects.filter(username__iexact=username).first() or self._create(username)
        if user.is_team:
            raise CommandError(f"{user} is a team. Its token is a member's: USER --team {user}")
        if not user.is_active:
            raise CommandError(f"{user} is suspended or deleted, so a token would not work.")
        if maintainer and not user.is_maintainer:
            people.promote(user, None, "On the command line")
            self.stderr.write(f"{user} is now a maintainer.")
        for_team = owner_named(user, team) if team else None
        self.stdout.write(
            issue_token(user, "Made on the command line", None, scope, days, for_team)
        )

    def _create(self, username: str) -> User:
        user = User(username=username, password=make_password(None))
        try:
            user.full_clean()
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        user.save()
        self.stderr.write(
            f"Created the user {user}, with no password. To let them sign in, make a password link "
            f"on the People page, or run: fullpass changepassword {user}"
        )
        return user
