"""Find what looks like a credential in a file that is about to leave this machine."""

import re
from collections.abc import Iterator
from pathlib import Path

from fullpass_formats.problems import Problem
from fullpass_formats.secret_patterns import CREDENTIALS, is_environment_file, search_file


def find_secrets(path: str, file: Path, token: str) -> Iterator[Problem]:
    """Warnings that say where a secret is, and never what it is."""
    if is_environment_file(path):
        yield Problem("possible_secret", "Files like this one often hold secrets.", path)
    patterns = CREDENTIALS | {"your Fullpass token": re.escape(token.encode())}
    for kind, line in search_file(file, patterns):
        yield Problem("possible_secret", f"Line {line} seems to hold {kind}.", path)
