"""`fullpass benchmark`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fullpass.management.base import Command as BaseCommand
from fullpass.setup import prepare_site
from leaderboard.catalogue import add_benchmark


class Command(BaseCommand):
    help = "Load a benchmark."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="load a benchmark, or a new version of one")
        add.add_argument("path", type=Path, help="a folder, an archive, or a text file of task ids")
        add.add_argument("--slug", required=True, help="the benchmark's name in URLs")

    def handle(self, *, path: Path, slug: str, **_: Any) -> None:
        prepare_site()
        version = add_benchmark(path, slug)
        url = version.benchmark.get_absolute_url()
        self.stdout.write(f"{version}: {version.tasks.count()} tasks, at {url}")
