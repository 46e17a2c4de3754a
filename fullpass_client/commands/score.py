"""`fullpass score`: the report of a verdict file."""

import json
from argparse import Namespace

from fullpass_client.progress import say
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdict_files import read_cases, read_verdicts


def run(options: Namespace) -> None:
    cases = read_cases(options.cases)
    results = read_verdicts(options.results, cases, options.missing == "zero")
    if results.missing:
        say(f"Missing, so counted as zero: {', '.join(results.missing)}")
    print(json.dumps(report(results.verdicts), indent=2))
