"""Mask the secrets in what was submitted, for everyone but its owner.

Files are stored and graded as they came, and masked as they are read. So a newer rule covers the
runs that are stored already.
"""

import re
import threading
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from kingfisher_sdk import Rules, Scanner

from fullpass_formats.limits import MIB
from fullpass_formats.secret_patterns import CREDENTIALS, Mask, is_environment_file

MASKED = "[masked]"
WITHHELD = "[masked whole: this task's .env files or secrets are too large, or unreadable]"
# Of one task. A mask takes a hundred times as much memory.
MOST_SECRET_BYTES = MIB
# Threads that start together would each compile the scanner's rules.
_COMPILING = threading.Lock()
Span = tuple[int, int]

# Logs and reasons cut a secret short, so a piece this long is masked too. A shorter secret is
# masked where it is quoted whole, unless it is so short that it would match ordinary words.
_PIECE, _SHORTEST = 12, 8
_WORD = re.compile(rb"\S{%d,}" % _SHORTEST)
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{20,}")
_RANDOM = re.compile(rb"(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{8}")
# Such as "localhost" or "production".
_ORDINARY = re.compile(rb"[A-Za-z]{,%d}" % (_PIECE - 1))

# Kingfisher knows each provider's exact format. The client's looser shapes cover the rest.
_KEY_SHAPES = [re.compile(shape + rb"[\w-]*") for shape in CREDENTIALS.values()]
_KEY_SHAPES.append(re.compile(rb"fp_[\w-]{43}"))
# Kingfisher misses a private key whose end was cut off, as by `head`.
_PRIVATE_KEY = re.compile(
    rb"(?s)BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
    rb"((?:.{0,120}?[A-Za-z0-9+/=]{40,}+)++(?:.{0,20}?[A-Za-z0-9+/=]{20,})?)"
)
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
# Its headers and its lines, in a unified or a context diff.
_FILE_IN_DIFF = re.compile(
    rb"^((?:(?:---|\+\+\+) .*+\n){1,2})((?:(?!diff |--- (?![\d,]+ ----)).*\n?)*+)", re.M
)
_NAME_IN_HEADER = re.compile(rb'^... "?([^\t\r\n"]+)', re.M)
_LINE_IN_DIFF = re.compile(rb"^[-+ !]([^\r\n]+)", re.M)
_VARIABLE = re.compile(
    rb"(?P<name>[#\w\t .\x80-\xff-]{1,100}=|[\w.-]{1,100}: )\s*+"
    rb"(?P<quote>[\"'`]?)(?P<value>.*?)[\"'`]?$"
)
# A name and the first word of its value, as a file, a shell or JSON would print them.
_ASSIGNMENT = re.compile(rb"(?:\\[nt]|\b)(\w{1,100}+)\\?[\"']? *+[=:] *+\\?[\"'`]?(?=(\w++|\S))")
# No rule can read this, but `git apply` can.
_BINARY_PATCH = re.compile(rb"^(?:literal|delta) \d+\r?\n(\S+(?:\r?\n\S+$)*+)", re.M)


@dataclass(frozen=True)
class Secrets:
    """What a submission gives away, and a log or a reason may quote with nothing to mark it."""

    # The words of what looks like a key or a password.
    words: frozenset[bytes] = frozenset()
    # Each name in a file such as `.env`, with its "=", and its value.
    variables: frozenset[tuple[bytes, bytes]] = frozenset()
    are_known: bool = True

    @classmethod
    def of(cls, diff: str) -> "Secrets":
        if not (data := _encoded(diff)):
            return cls()
        variables, room = set(), MOST_SECRET_BYTES
        for name, (start, end) in _variables(data):
            variables.add((name, data[start:end]))
            if (room := room - len(name) - (end - start)) < 0:
                return UNKNOWN
        words = {word for start, end in _secrets(data) for word in _WORD.findall(data[start:end])}
        return cls() | cls(frozenset(words), frozenset(variables))

    def __or__(self, other: "Secrets") -> "Secrets":
        words, variables = self.words | other.words, self.variables | other.variables
        size = max(sum(map(len, words)), sum(len(value) for _, value in variables))
        are_known = self.are_known and other.are_known and size <= MOST_SECRET_BYTES
        return Secrets(words, variables) if are_known else UNKNOWN

    @property
    def need_a_warning(self) -> bool:
        """A port or a host in `.env` is masked too, but nobody has to revoke it."""
        return bool(self.words) or not self.are_known

    def mask(self, text: str) -> str:
        if not self.are_known:
            return text and WITHHELD
        data = _encoded(text)
        spans = list(self._assigned(data))
        if _WORD.search(data):
            spans += [*_secrets(data), *_quoted(data, self._pieces)]
            spans += [span for _, span in _variables(data)]
            spans += [match.span(1) for match in _BINARY_PATCH.finditer(data)]
        return _without(data, spans).decode(errors="replace") if spans else text

    def key_in(self, page: bytes) -> bool:
        """Stricter than `holds_secret`, which also counts the password of a demo's login."""
        keys = _pieces_of(word for word in self._values if _RANDOM.search(word))
        return not self.are_known or any(_keys(page)) or any(_quoted(page, keys))

    @cached_property
    def _values(self) -> set[bytes]:
        words = (word.strip(b"\"'`") for _, value in self.variables for word in value.split())
        return {word for word in words if len(word) >= _SHORTEST and not _ORDINARY.fullmatch(word)}

    @cached_property
    def _pieces(self) -> set[bytes]:
        return _pieces_of(self.words | self._values)

    @cached_property
    def _lengths(self) -> dict[tuple[bytes, ...], int]:
        """Of the longest value with each name and first word."""
        by_length = sorted(self.variables, key=lambda variable: len(variable[1]))
        found = ((_ASSIGNMENT.search(name + value), len(value)) for name, value in by_length)
        return {match.groups(): length for match, length in found if match}

    def _assigned(self, data: bytes) -> Iterator[Span]:
        """Beside its name, even a short or ordinary value is known for what it is."""
        for match in _ASSIGNMENT.finditer(data) if self._lengths else ():
            if length := self._lengths.get(match.groups()):
                line_end = data.find(b"\n", start := match.end(), start + length)
                yield start, start + length if line_end < 0 else line_end


# Of a submission that cannot be read whole. Any text may then quote a secret.
UNKNOWN = Secrets(are_known=False)


def unmasked(text: str) -> str:
    """The mask for a run's owner."""
    return text


def masked(text: str) -> str:
    """The text without the secrets that it shows by itself."""
    return Secrets().mask(text)


def holds_secret(text: str) -> bool:
    return any(_secrets(_encoded(text)))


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
    result: dict[str, Any] = masked_json(settings, Secrets.of(repr(settings)).mask)
    return result


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _pieces_of(words: Iterable[bytes]) -> set[bytes]:
    return {word[i : i + _PIECE] for word in words for i in range(max(1, len(word) - _PIECE + 1))}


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
    for match in _PRIVATE_KEY.finditer(data):
        yield from _encoded_lines(data, *match.span(1))


def _secrets(data: bytes) -> Iterator[Span]:
    yield from _keys(data)
    yield from (match.span(1) for named in _NAMED_VALUES for match in named.finditer(data))
    yield from (span for _, span in _variables(data) if _RANDOM.search(data, *span))


@cache
def _scanner() -> Scanner:
    """It only scans. Asking a provider whether a key works is another class, which we never use."""
    return Scanner(Rules(confidence="low"))


def _scanned(data: bytes) -> Iterator[Span]:
    with _COMPILING:
        scanner = _scanner()
    for finding in scanner.scan(data):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        if b"\n" in data[start:end]:
            yield from _encoded_lines(data, start, end)
        else:
            yield start, end


def _encoded_lines(data: bytes, start: int, end: int) -> Iterator[Span]:
    """Only these go of a private key, so a reviewer still sees code that was put between them."""
    for line in _BASE64.finditer(data, start, end):
        yield line.start() + line[0].startswith(b"+"), line.end()


def _variables(diff: bytes) -> Iterator[tuple[bytes, Span]]:
    """Every name and value in a file such as `.env`, whatever it looks like."""
    for file in _FILE_IN_DIFF.finditer(diff):
        paths = (path.decode(errors="replace") for path in _NAME_IN_HEADER.findall(file[1]))
        if not any(map(is_environment_file, paths)):
            continue
        # A value in quotes goes on, with no name, to the line that closes them.
        quote = b""
        for line in _LINE_IN_DIFF.finditer(diff, *file.span(2)):
            rest = line[1]
            if quote:
                yield b"", line.span(1)
            elif variable := _VARIABLE.match(diff, *line.span(1)):
                if variable["value"]:
                    yield variable["name"], variable.span("value")
                quote, rest = variable["quote"], diff[variable.end("quote") : line.end()]
            if quote in rest.replace(b"\\" + quote, b""):
                quote = b""


def _quoted(data: bytes, pieces: set[bytes]) -> Iterator[Span]:
    for size in {len(piece) for piece in pieces}:
        for word in _WORD.finditer(data):
            starts = range(word.start(), word.end() - size + 1)
            yield from ((i, i + size) for i in starts if data[i : i + size] in pieces)
