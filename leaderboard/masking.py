"""Mask the secrets in what was submitted, for everyone but its owner.

Files are stored and graded as they came, and masked as they are read. So a newer rule covers the
runs that are stored already.
"""

import re
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from kingfisher_sdk import Rules, Scanner

from fullpass_formats.secret_patterns import CREDENTIALS, Mask, is_environment_file

MASKED = "[masked]"
# Threads that start together would each compile the scanner's rules.
_COMPILING = threading.Lock()
Span = tuple[int, int]

# Logs and reasons cut a secret short, so a piece this long is masked too. A shorter secret is
# masked where it is quoted whole, unless it is so short that it would match ordinary words.
_PIECE, _SHORTEST = 12, 8
_WORD = re.compile(rb"\S{%d,}" % _SHORTEST)
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{20,}")
_RANDOM = re.compile(rb"(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{8}")

# Kingfisher knows each provider's exact format. The client's looser shapes cover the rest.
_KEY_SHAPES = [re.compile(shape + rb"[\w-]*") for shape in CREDENTIALS.values()]
_KEY_SHAPES.append(re.compile(rb"fp_[\w-]{43}"))
# Kingfisher has no rule for a value that only its name gives away. Each group is such a value.
_NAMED_VALUES = [
    re.compile(
        rb"(?i:key|secret|token|passw(?:or)?d|credentials?|auth)\\?[\"']?\s{0,3}(?::=|=>|[:=])\s{0,3}"
        rb"\\?[\"'`]?(?=[a-zA-Z_+/-]{0,60}\d)([\w+/-]{16,}+=*+)(?![.(\[])"
    ),
    re.compile(
        rb"(?i:passw(?:or)?d|secret(?:_?key)?|api[_-]?key)[\"']?\s{0,3}(?::=|=>|[:=])\s{0,3}"
        rb"[\"'](?![A-Za-z_-]{0,11}[\"']|[$<{%])([^\s\"']{8,200})[\"']"
    ),
    re.compile(rb"(?:KEY|SECRET|TOKEN|PASS(?:WORD)?)=(?![$<{%])([^\s\"'(),]{8,200}+)(?![(),])"),
    # As in a .netrc file.
    re.compile(rb"(?m)(?:login \S{1,100} |^[-+ ]\s{1,8})password (\S{6,200})\r?$"),
    re.compile(rb"Bearer (?=[a-zA-Z_.-]{0,60}\d)([\w.~+/-]{16,}=*)"),
]
_FILE_IN_DIFF = re.compile(rb'^\+\+\+ "?([^\t\r\n"]++).*+\n((?:(?!diff |--- ).*\n?)*+)', re.M)
_VARIABLE = re.compile(rb"^[-+ ][#\w .-]{1,100}= *+[\"']?([^\r\n]+?)[\"']?\r?$", re.M)
# No rule can read this, but `git apply` can.
_BINARY_PATCH = re.compile(rb"^(?:literal|delta) \d+\r?\n(\S+(?:\r?\n\S+$)*+)", re.M)


def unmasked(text: str) -> str:
    """The mask for a run's owner."""
    return text


def masked(text: str) -> str:
    """The text without the secrets that it shows by itself."""
    return _masked(text, set())


def mask_for(diff: str) -> Mask:
    """A mask that also knows the secrets of this diff where a log or a reason quotes them bare."""
    data = _encoded(diff)
    secrets = {word for start, end in _secrets(data) for word in _WORD.findall(data[start:end])}
    pieces = {s[i : i + _PIECE] for s in secrets for i in range(max(1, len(s) - _PIECE + 1))}
    return lambda text: _masked(text, pieces)


def holds_secret(text: str) -> bool:
    return any(_secrets(_encoded(text)))


def holds_key(data: bytes) -> bool:
    """Stricter than `holds_secret`, which also counts the password of a demonstration's login."""
    return any(_keys(data))


def masked_json(value: Any, mask: Mask = masked, keep: Collection[str] = ()) -> Any:
    """Mask each string in it, but for those under the keys in `keep`."""
    if isinstance(value, dict):
        return {k: v if k in keep else masked_json(v, mask, keep) for k, v in value.items()}
    if isinstance(value, list):
        return [masked_json(item, mask, keep) for item in value]
    return mask(value) if isinstance(value, str) else value


def masked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings name a row on the board and are never graded, so they are stored masked."""
    if not settings:
        return settings
    result: dict[str, Any] = masked_json(settings, mask_for(repr(settings)))
    return result


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _masked(text: str, pieces: set[bytes]) -> str:
    data = _encoded(text)
    if not _WORD.search(data):
        return text
    binary = (match.span(1) for match in _BINARY_PATCH.finditer(data))
    spans = [*_secrets(data), *_variables(data), *binary, *_quoted(data, pieces)]
    return _without(data, spans).decode(errors="replace") if spans else text


def _without(data: bytes, spans: Iterable[Span]) -> bytes:
    parts, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            parts += [data[max(done, 0) : start], MASKED.encode()]
        done = max(done, end)
    return b"".join([*parts, data[done:]])


def _keys(data: bytes) -> Iterator[Span]:
    yield from _scanned(data)
    yield from (match.span() for shape in _KEY_SHAPES for match in shape.finditer(data))


def _secrets(data: bytes) -> Iterator[Span]:
    yield from _keys(data)
    yield from (match.span(1) for named in _NAMED_VALUES for match in named.finditer(data))
    yield from (span for span in _variables(data) if _RANDOM.search(data, *span))


@cache
def _scanner() -> Scanner:
    """It only scans. Asking a provider whether a key works is another class, which we never use."""
    return Scanner(Rules(confidence="low"))


def _scanned(data: bytes) -> Iterator[Span]:
    with _COMPILING:
        scanner = _scanner()
    for finding in scanner.scan(data):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        if b"\n" not in data[start:end]:
            yield start, end
            continue
        # Of a private key, only the encoded lines go. A diff keeps its shape, and a reviewer
        # still sees code that was put between the lines that open and close a key.
        for line in _BASE64.finditer(data, start, end):
            yield line.start() + line[0].startswith(b"+"), line.end()


def _variables(diff: bytes) -> Iterator[Span]:
    """Every value in a file such as `.env`, whatever it looks like."""
    for file in _FILE_IN_DIFF.finditer(diff):
        if is_environment_file(file[1].decode(errors="replace")):
            yield from (match.span(1) for match in _VARIABLE.finditer(diff, *file.span(2)))


def _quoted(data: bytes, pieces: set[bytes]) -> Iterator[Span]:
    for size in {len(piece) for piece in pieces}:
        for word in _WORD.finditer(data):
            starts = range(word.start(), word.end() - size + 1)
            yield from ((i, i + size) for i in starts if data[i : i + size] in pieces)
