"""Tell one build of the site from another."""

import hashlib
from functools import cache
from pathlib import Path

import django


@cache
def release_digest() -> str:
    """Of the code itself, as a site that follows the repository keeps its version number."""
    digest = hashlib.sha256(django.__version__.encode())
    for package in ("fullpass", "submissions", "leaderboard", "grading", "fullpass_formats"):
        for source in sorted((Path(__file__).parent.parent / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
