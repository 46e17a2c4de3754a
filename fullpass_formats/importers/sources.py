"""List the files that may hold results, in a file, a folder or an archive."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.files.archives import opened
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.importers.workbooks import is_workbook
from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import Record, parse_json_records, read_text


@dataclass(frozen=True)
class Source:
    path: Path
    # Its path below what was given, so that no server path shows.
    name: str
    limits: Limits

    def text(self) -> str:
        return read_text(self.path, self.name, self.limits)

    def records(self) -> list[Record]:
        return parse_json_records(self.text(), self.name)

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]


@contextmanager
def sources_in(path: Path, limits: Limits) -> Iterator[list[Source]]:
    if not path.exists():
        message = "There is no such file or folder. Check the path."
        raise InvalidInput.because("not_found", message, str(path))
    if path.is_file() and not _is_archive(path, limits):
        yield [Source(path, path.name, limits)]
        return
    with opened(path, limits) as root:
        yield [Source(file, file.relative_to(root).as_posix(), limits) for file in _files(root)]


def _is_archive(path: Path, limits: Limits) -> bool:
    with path.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return not is_workbook(path, limits)
    return start.startswith(b"\x1f\x8b") or start[257:262] == b"ustar"


def _files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not is_skipped(name))
        for name in sorted(names):
            # Excel keeps a "~$" file beside a workbook that is open.
            if not (is_skipped(name) or name.startswith("~$")) and Path(folder, name).is_file():
                yield Path(folder, name)
