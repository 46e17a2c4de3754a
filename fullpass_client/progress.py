"""Progress and warnings go to standard error, so that standard output holds only the result."""

import sys

from fullpass_formats.problems import Problem


def say(line: str) -> None:
    print(line, file=sys.stderr)


def warn(warning: Problem) -> None:
    say(f"Warning: {warning}")
