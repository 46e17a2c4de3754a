"""Tell one build of the site from another."""

import hashlib
from functools import cache
from pathlib import Path

import django


@cache
def release_digest() -> str:
    """A digest of the source, since the version number stays the same between releases."""
    digest = hashlib.sha256(django.__version__.encode())
    for package in ("fullpass", "submissions", "leaderboard", "grading", "fullpass_formats"):
        for source in sorted((Path(__file__).parent.parent / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
