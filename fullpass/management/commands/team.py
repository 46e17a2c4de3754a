"""`fullpass team`."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from fullpass.accounts import teams
from fullpass.management.base import SiteCommand
from leaderboard.locks import lock_people
from leaderboard.models import User


class Command(SiteCommand):
    help = "Make a team, add people to it or set its quota, and list its members."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument(
            "--add",
            action="append",
            default=[],
            metavar="USER",
            help="a member; the first becomes the owner of a team that has none (repeatable)",
        )
        parser.add_argument("--quota", metavar="N", help="its runs a day on each benchmark")

    @transaction.atomic
    def handle(self, *, name: str, add: list[str], quota: str | None, **_: Any) -> None:
        people = [teams.person_named(username) for username in add]
        team = teams.named(name).first() or teams.create(name, None)
        lock_people(User.objects.filter(id__in=[each.id for each in (team, *people)]))
        for person in people:
            teams.add(team, person)
        if quota is not None:
            teams.set_quota(team, quota, None)
        listed = [f"{m.person}{' (owner)' if m.is_owner else ''}" for m in teams.members(team)]
        self.stdout.write(f"{team}: {', '.join(listed) or 'no members yet'}")
