"""Unpack a benchmark's archive so that it reads as its author's folder does."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.harbor_config import CONFIG_FILE
from fullpass_formats.files.archive_entries import read_entries
from fullpass_formats.files.archives import Unpacked, opened, unpack
from fullpass_formats.files.file_names import split
from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput, Problem

_RUBRIC_FILE = "rubric.json"
# Such as project/ and hidden/. Each is laid by itself, so a link between two must become a copy.
_PART_OF_CASE = re.compile(r"((?:.*/)?cases/[^/]+)/[^/]+(/|$)")


def _unpack_benchmark(
    source: Path, destination: Path, limits: Limits, on_bad_entry: Callable[[Problem], None] | None
) -> Unpacked:
    holders = _holders(source, limits) if source.stat().st_size <= limits.archive_bytes else {}
    exact = not all(map(_PART_OF_CASE.match, holders.get(CONFIG_FILE, ())))

    def keeps_links(folder: str) -> bool:
        """A task with a rubric is a web app, whose links are copies."""
        part = _PART_OF_CASE.match(folder)
        return bool(part and part[1] not in holders.get(_RUBRIC_FILE, ()))

    return unpack(source, destination, limits, on_bad_entry, links_within=keeps_links, exact=exact)


def _holders(source: Path, limits: Limits) -> dict[str, set[str]]:
    """The folders that hold each of the files that tell a task's kind."""
    found: dict[str, set[str]] = {CONFIG_FILE: set(), _RUBRIC_FILE: set()}
    # `unpack` says what is wrong with an archive.
    with suppress(InvalidInput), source.open("rb") as file:
        for entry in read_entries(file, limits):
            folder, _, name = "/".join(split(entry.name)).rpartition("/")
            if name in found:
                found[name].add(folder)
    return found


opened_benchmark = partial(opened, unpack=_unpack_benchmark)
