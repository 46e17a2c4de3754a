"""List the files that may hold results, in a file, a folder or an archive."""

import json
import os
import tarfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from fullpass_formats.files.archive_entries import zip_names
from fullpass_formats.files.archives import opened
from fullpass_formats.files.file_names import is_skipped, require_storable
from fullpass_formats.importers.limits import ImportLimits
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_layout import join
from fullpass_formats.text_files import decode_text, iter_json_records, parse_json, read_text

# `pack_results` joins small files into one of this name, as an archive may have few entries.
# Each is a line of JSON with its name and size, followed by its bytes.
PACKED_FILE = "fullpass-packed-results"
_LONGEST_HEADER = 8192
# A zip with one of these entries is one document: a workbook, or Inspect's log.
WORKBOOK_ENTRIES = frozenset({"xl/workbook.xml"})
INSPECT_ENTRIES = frozenset({"header.json", "_journal/start.json"})


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    # Its path below what was given, so that no server path shows.
    name: str
    limits: ImportLimits
    # Where its bytes start and how many there are, if it is one of several in a packed file.
    span: tuple[int, int] | None = None

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def file_name(self) -> str:
        return self.name.rpartition("/")[2]

    def start(self, size: int) -> bytes:
        offset, length = self.span or (0, size)
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(min(size, length))

    def text(self) -> str:
        if self.span is None:
            return read_text(self.path, self.name, self.limits.files)
        data = self.start(self.limits.files.json_bytes + 1)
        return decode_text(data, self.name, self.limits.files)

    def json(self) -> Any:
        return parse_json(self.within_json_limit(self.text()), self.name)

    def json_values(self, text: str) -> list[Any]:
        """The file's one value, or one for each line."""
        records = iter_json_records(self.within_json_limit(text), self.name)
        return [record.value for record in records]

    def within_json_limit(self, text: str) -> str:
        containers = text.count("{") + text.count("[")
        if text.count(",") + 3 * containers > self.limits.json_values:
            message = (
                f"The file holds over {self.limits.json_values:,} values, the limit on one JSON "
                "file. Split it, or save its rows as CSV."
            )
            raise InvalidInput.because("json_too_large", message, self.name)
        return text

    def zip_entries(self) -> set[str]:
        """Empty unless the file is a zip."""
        if self.span or self.start(4) != b"PK\x03\x04":
            return set()
        with self.path.open("rb") as file:
            return zip_names(file, self.limits.files)


class Sources:
    """All the files of one import."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._by_name = {source.name: source for source in sources}
        self._names = sorted(self._by_name)

    def __iter__(self) -> Iterator[Source]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._names)

    def named(self, folder: str, name: str) -> Source | None:
        return self._by_name.get(join(folder, name))

    def under(self, folder: str) -> list[Source]:
        prefix = join(folder, "")
        start = bisect_left(self._names, prefix)
        end = bisect_left(self._names, f"{prefix}\U0010ffff")
        return [self._by_name[name] for name in self._names[start:end]]


@contextmanager
def sources_in(path: Path, limits: ImportLimits) -> Iterator[Sources]:
    if not path.exists():
        message = "There is no such file or folder. Check the path."
        raise InvalidInput.because("not_found", message, str(path))
    if path.is_file() and not _is_archive(alone := Source(path, path.name, limits)):
        yield Sources([alone])
        return
    with opened(path, limits.files) as root:
        files = (Source(file, file.relative_to(root).as_posix(), limits) for file in _files(root))
        yield Sources(source for file in files for source in _unpacked(file))


def packed_entry(name: str, content: bytes) -> bytes:
    return json.dumps([name, len(content)]).encode() + b"\n" + content


def _unpacked(file: Source) -> list[Source]:
    if file.name != PACKED_FILE:
        return [file]
    # A result has at most a file of its own and one for its tests, and a job has a few more.
    most = 3 * file.limits.results
    if len(sources := list(islice(_packed_in(file), most + 1))) > most:
        message = f"There are over {most:,} files, the limit on one import. Split them."
        raise InvalidInput.because("too_many_entries", message)
    return sources


def _packed_in(packed: Source) -> Iterator[Source]:
    end = packed.path.stat().st_size
    with packed.path.open("rb") as file:
        while header := file.readline(_LONGEST_HEADER):
            match parse_json(header.decode("ascii", "replace"), packed.name):
                case [str(name), int(size)] if 0 <= size <= end - file.tell():
                    require_storable(name)
                    yield Source(packed.path, name, packed.limits, (file.tell(), size))
                    file.seek(size, os.SEEK_CUR)
                case _:
                    message = "This file is damaged. Send the results again."
                    raise InvalidInput.because("broken_archive", message, packed.name)


def _is_archive(file: Source) -> bool:
    start = file.start(tarfile.BLOCKSIZE)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return not file.zip_entries() & (WORKBOOK_ENTRIES | INSPECT_ENTRIES)
    return start.startswith(b"\x1f\x8b") or start[257:262] == b"ustar"


def _files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not is_skipped(name))
        for name in sorted(names):
            # Excel keeps a "~$" file beside a workbook that is open.
            if not (is_skipped(name) or name.startswith("~$")) and Path(folder, name).is_file():
                yield Path(folder, name)
