"""The common shapes of credentials, and the search for them in a file.

The client is too small to carry a scanner. The site adds one, in `leaderboard.masking`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from fullpass_formats.limits import MIB

# Each starts with plain text, which keeps the search fast on logs of hundreds of megabytes.
CREDENTIALS = {
    "a private key": rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY",
    "a model provider's key": rb"sk-(?<![A-Za-z0-9]sk-)(?=[\w-]{0,60}\d)[\w-]{32}",
    "an AWS key": rb"A[KS]IA[A-Z0-9]{16}\b",
    "a GitHub token": rb"g(?:h[pousr]_[A-Za-z0-9]{36}|ithub_pat_\w{40})",
    "a Google key": rb"AIza[\w-]{35}(?![\w+/-])",
    "a Hugging Face token": rb"hf_[A-Za-z0-9]{34}",
    "an npm token": rb"npm_[A-Za-z0-9]{36}",
    "a Slack token": rb"xox[abprs]-[\w-]{20}",
}
_LONGEST_MATCH = 200
_ENVIRONMENT_FILE = re.compile(r"\.env(?!.*\.(example|sample|template)$)(\..+)?|.+\.env|\.envrc")

# Gives a text without its secrets.
Mask = Callable[[str], str]


def is_environment_file(path: str) -> bool:
    return bool(_ENVIRONMENT_FILE.fullmatch(path.rpartition("/")[2]))


def search_file(file: Path, patterns: Mapping[str, bytes]) -> Iterator[tuple[str, int]]:
    """Each kind that a text file holds, and the first line that holds it."""
    unseen = dict(patterns)
    with file.open("rb") as content:
        window, line = content.read(MIB), 1
        if b"\0" in window[:1024]:
            return
        while True:
            for kind, pattern in list(unseen.items()):
                if match := re.search(pattern, window):
                    del unseen[kind]
                    yield kind, line + window.count(b"\n", 0, match.start())
            if not (chunk := content.read(MIB)):
                return
            line += window[:-_LONGEST_MATCH].count(b"\n")
            window = window[-_LONGEST_MATCH:] + chunk
