"""List the entries of a zip or tar archive, without trusting its headers."""

import errno
import gzip
import stat
import struct
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from io import BufferedIOBase
from typing import IO, cast

from fullpass_formats.limits import KIB, MIB, Limits, size_in_words
from fullpass_formats.problems import InvalidInput, ProblemList

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CHUNK_BYTES = 256 * KIB
_LONGEST_LINK_BYTES = 1000
_TAR_HEADER_BYTES = 64 * KIB
_TAR_PADDING_BYTES = 2 * MIB
_MOST_GLOBAL_HEADERS = 64
_GZIP_MARK, _ZSTD_MARK = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_ZIP_ENTRY_MARK = b"PK\x01\x02"
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_ZIP_UNICODE_PATH = 0x7075
# Unix and macOS.
_ZIP_UNIX_SYSTEMS = (3, 19)
# The standard library raises any of these for a damaged archive.
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    zstd.ZstdError,
    struct.error,
    EOFError,
    IndexError,
    NotImplementedError,
    OverflowError,
    RecursionError,
    ValueError,
)


class EntryKind(Enum):
    FILE = auto()
    FOLDER = auto()
    SYMLINK = auto()
    HARD_LINK = auto()
    SPECIAL = auto()


@dataclass(frozen=True, slots=True)
class ArchiveEntry:
    name: str
    kind: EntryKind
    size: int
    open: Callable[[], IO[bytes] | None]
    # The permission bits. Zero where the archive does not say.
    mode: int = 0
    tar_header: tarfile.TarInfo | None = None

    def chunks(self) -> Iterator[bytes]:
        left = self.size
        with _reading(self.name), cast(IO[bytes], self.open()) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                left -= len(chunk)
                yield chunk
        if left:
            raise _broken(self.name)

    def link_target(self) -> str:
        target = self.tar_header.linkname if self.tar_header else None
        if target is None and self.size <= _LONGEST_LINK_BYTES:
            target = b"".join(self.chunks()).decode(errors="replace")
        if target is None or len(target) > _LONGEST_LINK_BYTES:
            message = "The link's target is too long. Put a copy of the target in its place."
            raise InvalidInput.because("name_too_long", message, self.name)
        return target


def read_entries(file: BufferedIOBase, limits: Limits) -> Iterable[ArchiveEntry]:
    """A zip has an index, so it gives a list. A tar entry can be read only until the next."""
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    if start.startswith((_GZIP_MARK, _ZSTD_MARK)) or start[257:262] == b"ustar":
        return tar_entries(file, limits)
    if start.startswith(b"PK"):
        return _zip_entries(file, limits)
    message = "This is not a zip, tar or tar.gz archive. Pack the folder as one of those."
    raise InvalidInput.because("not_an_archive", message)


def too_large(limits: Limits, path: str | None = None) -> InvalidInput:
    message = (
        f"The archive unpacks to more than {size_in_words(limits.unpacked_bytes)}, the limit on "
        "unpacked size. Leave out node_modules, caches and files that the apps do not use."
    )
    return InvalidInput.because("unpacked_too_large", message, path)


def too_many_entries(limit: int) -> InvalidInput:
    message = (
        f"There are more than {limit:,} files and folders, the limit on entries. "
        "Leave out node_modules, .git and caches."
    )
    return InvalidInput.because("too_many_entries", message)


def _broken(path: str | None = None) -> InvalidInput:
    message = "The archive is damaged or was cut short. Pack it again and send the whole file."
    return _refusal("broken_archive", message, path)


def _refusal(code: str, message: str, path: str | None) -> InvalidInput:
    """A refusal that cleans the entry's name, which has not been checked yet."""
    problems = ProblemList()
    problems.add(code, message, path)
    return InvalidInput(problems.listed())


@contextmanager
def _reading(path: str | None = None) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _broken(path) from error
    except OSError as error:
        # Damage gives no errno (gzip) or EINVAL (a bad offset). Any other is our disk's fault.
        if error.errno not in (None, errno.EINVAL):
            raise
        raise _broken(path) from error


class _Metered:
    """A file that caps reads, since zipfile and tarfile load whatever size a header claims."""

    def __init__(self, file: BufferedIOBase, refusal: InvalidInput) -> None:
        self._file, self._refusal = file, refusal
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.allowance: int | None = None
        self.last_read = b""

    def read(self, size: int = -1) -> bytes:
        if self.allowance is not None and size > self.allowance:
            raise self._refusal
        self.last_read = self._file.read(size)
        if self.allowance is not None:
            self.allowance -= len(self.last_read)
        return self.last_read


class _ZipSource(_Metered):
    """Counts the index's entries before zipfile makes an object of each."""

    def __init__(self, file: BufferedIOBase, most_entries: int) -> None:
        super().__init__(file, too_many_entries(most_entries))
        self._most_entries = most_entries
        self.allowance = MIB + 256 * most_entries

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        is_index = self.allowance is not None and data.startswith(_ZIP_ENTRY_MARK)
        if is_index and data.count(_ZIP_ENTRY_MARK) > self._most_entries:
            raise self._refusal
        return data


def zip_names(file: BufferedIOBase, limits: Limits) -> set[str]:
    """Whatever the entries' compression, since none is opened."""
    return set(_zip_index(file, limits).namelist())


def _zip_index(file: BufferedIOBase, limits: Limits) -> zipfile.ZipFile:
    source = _ZipSource(file, limits.listed_entries)
    with _reading():
        archive = zipfile.ZipFile(cast(IO[bytes], source))
    source.allowance = None
    return archive


def _zip_entries(file: BufferedIOBase, limits: Limits) -> list[ArchiveEntry]:
    archive = _zip_index(file, limits)
    return [_zip_entry(archive, info) for info in archive.infolist()]


def _zip_entry(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> ArchiveEntry:
    name = _zip_name(info)
    if info.flag_bits & _ZIP_ENCRYPTED:
        message = "The archive is encrypted. Pack it again with no password."
        raise _refusal("encrypted_archive", message, name)
    # zipfile cannot bound the memory that bzip2 and LZMA take.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        message = "Only Deflate compression is read. Pack it again with that, or as tar.gz."
        raise _refusal("unsupported_compression", message, name)
    kinds = {0: EntryKind.FILE, stat.S_IFREG: EntryKind.FILE, stat.S_IFDIR: EntryKind.FOLDER}
    kinds[stat.S_IFLNK] = EntryKind.SYMLINK
    kind = kinds.get(stat.S_IFMT(info.external_attr >> 16), EntryKind.SPECIAL)
    if name.endswith(("/", "\\")):
        kind = EntryKind.FOLDER
    return ArchiveEntry(name, kind, info.file_size, partial(archive.open, info), _zip_mode(info))


def _zip_mode(info: zipfile.ZipInfo) -> int:
    """Windows has no modes, and Python's `writestr` makes one up, with no file type in it."""
    mode = info.external_attr >> 16
    is_real = info.create_system in _ZIP_UNIX_SYSTEMS and (stat.S_IFMT(mode) or mode & stat.S_IXUSR)
    return mode & 0o777 if is_real else 0


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Bytes that are not UTF-8 become surrogates, as in a tar: their code page is unknown."""
    if info.flag_bits & _ZIP_UTF8:
        return info.orig_filename
    stored = info.orig_filename.encode("cp437")
    # macOS and many Linux tools write UTF-8 without saying so.
    return (_unicode_path(info.extra, stored) or stored).decode(errors="surrogateescape")


def _unicode_path(extra: bytes, stored_name: bytes) -> bytes:
    """The UTF-8 name that Windows tools put beside one in a local code page, or nothing."""
    # Version 1. The checksum differs if a tool renamed the entry and left this field behind.
    header = struct.pack("<BI", 1, zlib.crc32(stored_name))
    start = 0
    while start + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, start)
        start += 4
        if kind == _ZIP_UNICODE_PATH and extra.startswith(header, start, start + size):
            return extra[start + len(header) : start + size]
        start += size
    return b""


def _decompressed(file: BufferedIOBase) -> BufferedIOBase:
    start = file.read(len(_ZSTD_MARK))
    file.seek(0)
    if start.startswith(_GZIP_MARK):
        return gzip.GzipFile(fileobj=file, mode="rb")
    # pzstd starts a file with a frame that is to be skipped.
    return zstd.ZstdFile(file) if start in (_ZSTD_MARK, b"P*M\x18") else file


def tar_entries(file: BufferedIOBase, limits: Limits) -> Iterator[ArchiveEntry]:
    """Of a tar file, which may be compressed with gzip or Zstandard."""
    file = _decompressed(file)
    source = _Metered(file, _broken())
    source.allowance = _TAR_HEADER_BYTES
    content_bytes = 0
    with (
        _reading(),
        tarfile.TarFile(fileobj=cast(IO[bytes], source), encoding="utf-8") as archive,
    ):
        for count, info in enumerate(iter(archive.next, None), 1):
            # Without this, tarfile would keep every entry in memory.
            archive.members.clear()  # type: ignore[attr-defined]
            if info.size < 0 or archive.offset < source.tell():
                raise _broken(info.name)
            if len(archive.pax_headers) > _MOST_GLOBAL_HEADERS:
                raise _broken(info.name)
            if count > limits.listed_entries:
                raise too_many_entries(limits.listed_entries)
            # Skipped files and headers count too: they are decompressed to get past them.
            content_bytes += info.size
            if max(content_bytes, archive.offset - 4 * KIB * count) > limits.unpacked_bytes:
                raise too_large(limits, info.name)
            source.allowance = None
            opener = partial(archive.extractfile, info)
            yield ArchiveEntry(
                info.name, _tar_kind(info), info.size, opener, info.mode & 0o777, info
            )
            source.allowance = _TAR_HEADER_BYTES
        # tarfile takes a cut or damaged header for the end, and stops short of gzip's checksum.
        ended = source.last_read == bytes(tarfile.BLOCKSIZE)
        if not ended or file.read(_TAR_PADDING_BYTES).strip(b"\0") or file.read(1):
            raise _broken()


def _tar_kind(info: tarfile.TarInfo) -> EntryKind:
    if info.isdir():
        return EntryKind.FOLDER
    if info.issym():
        return EntryKind.SYMLINK
    if info.islnk():
        return EntryKind.HARD_LINK
    return EntryKind.FILE if info.isreg() else EntryKind.SPECIAL
