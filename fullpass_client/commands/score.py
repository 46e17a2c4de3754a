"""`fullpass score`: the report of a verdict file."""

import json
from argparse import ArgumentParser
from pathlib import Path

from fullpass_client.arguments import add_missing_argument
from fullpass_client.terminal import say
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdict_files import read_cases, read_verdicts


class Command:
    help = "Print the scores of a verdict file, as JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--cases", type=Path, required=True, help="cases.json, or a benchmark folder"
        )
        parser.add_argument(
            "--results", type=Path, required=True, help="verdicts, as JSON or JSON Lines"
        )
        add_missing_argument(parser)

    def handle(self, *, cases: Path, results: Path, missing: str | None) -> None:
        found = read_verdicts(results, read_cases(cases), missing == "zero")
        if found.missing:
            say(f"Missing, so counted as zero: {', '.join(found.missing)}")
        print(json.dumps(report(found.tallies), indent=2))
