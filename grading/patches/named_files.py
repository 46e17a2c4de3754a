"""The paths that a patch may touch, so that it can be applied to those files alone."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

_HEADER = re.compile(
    rb"^[ \t]*(diff --git|---|\+\+\+|\*\*\*|Index:|(?:rename|copy) (?:from|to)) (.+)$", re.MULTILINE
)
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')


def named_files(patch: bytes) -> set[str]:
    """Each name as written, and without its first folder, such as "a/". Extra names do no harm."""
    names = set()
    for header in _HEADER.finditer(patch):
        for name in map(os.fsdecode, _names(header[1], header[2].rstrip(b"\r"))):
            name = name.removeprefix("./")
            names |= {name, name.partition("/")[2]}
    return names - {""}


def unquoted(text: bytes) -> Iterator[bytes]:
    for quoted in _QUOTED.findall(text):
        # git writes unusual bytes as C does.
        with suppress(UnicodeError):
            yield quoted.decode("unicode_escape").encode("latin-1")


def _names(keyword: bytes, text: bytes) -> Iterator[bytes]:
    yield from unquoted(text)
    if keyword == b"diff --git":
        # Names may hold spaces. The two are equally long, unless other lines give them.
        yield text[: len(text) // 2]
    else:
        yield text.partition(b"\t")[0]
        yield text.partition(b" ")[0]
