"""OCI layers: tar files that hold the changes to a file system, deletions included.

A layer is untrusted. It is read as a stream, and unpacked nowhere but in a container.
"""

import gzip
import posixpath
import sys
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fullpass_formats.files.archive_entries import too_many_entries
from fullpass_formats.limits import DEFAULT_LIMITS, MIB, Limits, size_in_words
from fullpass_formats.problems import InvalidInput

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LAYER_ENDINGS = (".layer.tar", ".layer.tar.gz", ".layer.tar.zst")
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\x28\xb5": zstd.open}
_DAMAGE = (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, zstd.ZstdError)
_EXTENDED_HEADERS = (b"x", b"X", b"g", b"L", b"K")


@dataclass(frozen=True)
class LayerEntry:
    # Absolute and normalised.
    path: str
    # None where `path` is deleted. An opaque folder has its contents deleted, as "folder/".
    header: tarfile.TarInfo | None
    # Of a regular file. It can be read until the next entry is asked for.
    content: IO[bytes] | None = None


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the archive's end, and reads a long one whole."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_StrictHeader":
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise ValueError(error) from None
        if header.type in _EXTENDED_HEADERS and header.size > MIB:
            raise ValueError("an extended header is larger than 1 MiB")
        return header


def is_layer(name: str) -> bool:
    return name.lower().endswith(LAYER_ENDINGS)


def whiteout(path: str) -> tarfile.TarInfo:
    """The entry that deletes `path`."""
    folder, name = posixpath.split(path.strip("/"))
    return tarfile.TarInfo(posixpath.join(folder, _WHITEOUT + name))


def read_layer(file: Path, name: str = "", limits: Limits = DEFAULT_LIMITS) -> Iterator[LayerEntry]:
    """Devices and pipes are left out. `name` is what problems call the file."""
    name, size = name or file.name, 0
    try:
        with _opened(file) as stream, _as_tar(stream) as archive:
            for count, header in enumerate(iter(archive.next, None), 1):
                if count > limits.entries:
                    raise too_many_entries(limits.entries)
                if (size := size + header.size) > limits.unpacked_bytes:
                    limit = size_in_words(limits.unpacked_bytes)
                    message = f"The layer unpacks to more than {limit}. Leave out caches."
                    raise InvalidInput.because("too_large", message, name)
                yield from _entry(header, archive, name)
            # A compressed file's checksum is at its very end.
            stream.read(MIB)
    except _DAMAGE as error:
        message = f"The layer is damaged or is not a tar file ({error}). Write it again."
        raise InvalidInput.because("damaged_layer", message, name) from None


def _opened(file: Path) -> Any:
    with file.open("rb") as start:
        return _OPENERS.get(start.read(2), open)(file, "rb")


def _as_tar(stream: IO[bytes]) -> tarfile.TarFile:
    return tarfile.open(fileobj=stream, mode="r|", bufsize=2**16, tarinfo=_StrictHeader)


def _entry(header: tarfile.TarInfo, archive: tarfile.TarFile, name: str) -> Iterator[LayerEntry]:
    for path in (header.name, header.linkname if header.islnk() else ""):
        if ".." in path.split("/"):
            message = f'The path "{path}" has ".." in it. Spell it from the root.'
            raise InvalidInput.because("escaping_path", message, name)
    path = posixpath.normpath(f"/{header.name.lstrip('/')}")
    folder, last = posixpath.split(path)
    if last == _OPAQUE:
        yield LayerEntry(f"{folder.rstrip('/')}/", None)
    elif last.startswith(_WHITEOUT):
        if (deleted := last.removeprefix(_WHITEOUT)) not in ("", ".", ".."):
            yield LayerEntry(posixpath.join(folder, deleted), None)
    elif path != "/" and not header.isdev():
        yield LayerEntry(path, header, archive.extractfile(header) if header.isreg() else None)
