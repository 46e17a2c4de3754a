"""`fullpass score`: the report of a verdict file."""

import json
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from fullpass.management import base
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdict_files import read_cases, read_verdicts


class Command(base.Command):
    help = "Print the scores of a verdict file, as JSON."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--cases", type=Path, required=True, help="cases.json, or a benchmark folder"
        )
        parser.add_argument(
            "--results", type=Path, required=True, help="verdicts, as JSON or JSON Lines"
        )
        parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")

    def handle(self, *args: Any, **options: Any) -> None:
        cases = read_cases(options["cases"])
        results = read_verdicts(options["results"], cases, options["missing"] == "zero")
        if results.missing:
            self.stderr.write(f"Missing, so counted as zero: {', '.join(results.missing)}")
        self.stdout.write(json.dumps(report(results.verdicts), indent=2))
