"""Save what has changed in a container as a layer, and apply a layer to another."""

import gzip
import posixpath
import re
import tarfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from docker.errors import APIError

from fullpass_formats.files.file_names import parents
from fullpass_formats.files.layers import (
    STARTED,
    STEPS,
    LayerEntry,
    read_layer,
    start_of_work,
    whiteout,
)
from fullpass_formats.limits import KIB, MIB, size_in_words
from fullpass_formats.problems import InvalidInput
from grading.environments.containers.container import NOT_FOUND, ROOT, Container, copy_out
from grading.faults import BuildFailed, ReferenceFailed
from grading.patches.changes import Changes

# The engine's and the verifier's. They are in no layer that we save, and ignored in any other.
_RESERVED = (
    *("/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab"),
    *("/run/.containerenv", "/.dockerenv"),
    *("/tests", "/solution", "/logs/verifier", "/logs/agent", "/logs/paths", STEPS),
)
_PACK = "-cf - --numeric-owner --no-recursion -C / --null -T"
# Access control lists are the only extended attributes that are kept.
_WITH_ACLS = "--xattrs --xattrs-include='system.posix_acl_*'"
_ACL_HEADERS = [f"SCHILY.xattr.system.posix_acl_{kind}" for kind in ("access", "default")]
_ACL_SECONDS = 600
# How the kernel refuses an entry that does not fit the image. Any other error is the engine's.
_BAD_CONTENT = re.compile(
    "not a directory|is a directory|file exists|name too long|too many levels|link .*no such file"
)
_LONGEST_WORK_SECONDS = 24 * 3600
_MOST_COPIES, _LARGEST_COPY, _LARGEST_WANTED = 1000, 400 * KIB, 16 * MIB
# What installers and compilers leave, and nobody reads.
_GENERATED = {
    *("__pycache__", "node_modules", "site-packages", ".cache", ".git", "target"),
    *(".gradle", ".m2", ".npm", ".rustup"),
}
_SYSTEM = (
    *("/usr/lib", "/usr/share", "/usr/include", "/var/lib", "/var/cache", "/var/log"),
    *("/go/pkg", "/root/go/pkg", "/root/.cargo/registry", "/usr/local/cargo", "/usr/local/go"),
)


@dataclass(frozen=True)
class LayerContents:
    file: Path
    # By absolute path: its deletions, and copies of the files that a person might read.
    changes: Changes
    # Its other files, and its links.
    others: tuple[str, ...]
    size: int
    has_acls: bool
    # When its entries were last modified.
    times: frozenset[float]
    # When the work began, if it says.
    started: float | None


def is_below(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def is_reserved(path: str) -> bool:
    """/logs itself must stay the folder that it is."""
    return is_below(path, _RESERVED) or path.rstrip("/") in ("", "/logs")


def _entries_of(layer: Path) -> Iterator[LayerEntry]:
    """Those that are applied."""
    links = set[str]()
    for entry in read_layer(layer, "layer"):
        if entry.header and not links.isdisjoint(parents(entry.path)):
            message = f"{entry.path} lies below one of the layer's own links. Give its real path."
            raise InvalidInput.because("escaping_link", message, "layer")
        if entry.header and entry.header.issym():
            links.add(entry.path)
        if not is_reserved(entry.path):
            yield entry


def _pack(container: Container, options: str, paths: Iterable[str], output: IO[bytes]) -> None:
    """A file may be absent, or vanish while it is packed, so tar's status counts for nothing."""
    command = f"tar --version 2>&1 | grep -q GNU || exit {NOT_FOUND}; tar {options} {_PACK}"
    if container.for_paths(command, (f".{path}" for path in paths), output) == NOT_FOUND:
        raise ReferenceFailed("Changes are read with GNU tar, which the task's image lacks.")
    output.write(bytes(2 * tarfile.BLOCKSIZE))


def save_layer(container: Container, layer: Path, leave_out: Iterable[str] = ()) -> None:
    """Write the changes since the container started, compressed with gzip."""
    skipped = (*_RESERVED, *leave_out)
    changes = {
        path: exists
        for path, exists in container.changed_paths().items()
        if not is_below(path, skipped) and path != "/logs"
    }
    deleted = {path for path, exists in changes.items() if not exists}
    with gzip.open(layer, "wb", compresslevel=1) as output:
        # Work that goes on from an earlier layer already has that layer's start.
        if STARTED not in changes:
            created = container.api.inspect_container(container.name)["Created"]
            output.write(start_of_work(datetime.fromisoformat(created).timestamp()).tobuf())
        for path in sorted(deleted):
            if posixpath.dirname(path) not in deleted:
                output.write(whiteout(path).tobuf())
        _pack(container, _WITH_ACLS, sorted(changes.keys() - deleted), cast("IO[bytes]", output))


def read_contents(layer: Path, folder: Path, wanted: Collection[str] = ()) -> LayerContents:
    """Small files and the `wanted` are copied into `folder`, under numbers and never by name."""
    changes: Changes = {}
    others, size, copies, has_acls = list[str](), 0, 0, False
    times, started = set[float](), None
    for entry in _entries_of(layer):
        if entry.header is None:
            changes.setdefault(entry.path, None)
            continue
        size += entry.header.size
        times.add(entry.header.mtime)
        if entry.path == STARTED and entry.content and not entry.header.size:
            started = entry.header.mtime
            continue
        has_acls = has_acls or bool(_acls_of(entry))
        is_generated = is_below(entry.path, _SYSTEM) or _GENERATED & set(entry.path.split("/"))
        has_room = entry.header.size <= _LARGEST_COPY and copies < _MOST_COPIES
        is_wanted = entry.path in wanted and entry.header.size <= _LARGEST_WANTED
        if entry.content and (is_wanted or (has_room and not is_generated)):
            changes[entry.path] = copy = folder / str(copies := copies + 1)
            copy.write_bytes(entry.content.read())
            copy.chmod(0o755 if entry.header.mode & 0o100 else 0o644)
        elif not entry.header.isdir():
            others.append(entry.path)
    return LayerContents(layer, changes, tuple(others), size, has_acls, frozenset(times), started)


def apply_layer(
    container: Container, layer: LayerContents, leave_out: Collection[str] = ()
) -> None:
    """Deletions go first, while the container has only the image's own programs."""
    if layer.size > container.disk_bytes:
        limit = size_in_words(container.disk_bytes)
        raise BuildFailed(f"The layer unpacks to more than the task's {limit} of disk.")
    container.delete(p for p, file in layer.changes.items() if not file and p not in leave_out)
    times = _after_the_image(layer, container.built_at)

    def is_applied(entry: LayerEntry) -> bool:
        return entry.path not in leave_out and not container.is_read_only(entry.path)

    try:
        container.unpack(_as_tar(filter(is_applied, _entries_of(layer.file)), times))
    except APIError as error:
        if error.status_code == 409 or not _BAD_CONTENT.search(str(error.explanation)):
            raise
        raise BuildFailed(f"The layer cannot be unpacked: {error.explanation}") from None
    if layer.has_acls:
        entries = filter(is_applied, _entries_of(layer.file))
        _set_acls(container, filter(_acls_of, entries), times)


def _after_the_image(layer: LayerContents, built_at: float) -> dict[float, float]:
    """New times for work that began before the image was built, or a build would pass it over.

    They keep their order, and end before now, when the tests are put. A time outside the work was
    set or preserved on purpose, and stays.
    """
    now, started = time.time(), layer.started
    if started is None:
        # All that such a layer shows is whether the work had ended by then.
        ended = max((each for each in layer.times if each <= now), default=now)
        started = ended - _LONGEST_WORK_SECONDS if ended < built_at else built_at
    if started >= built_at:
        return {}
    worked = sorted(each for each in layer.times if started <= each <= now)
    gap = abs(now - built_at) / (len(worked) + 1)
    return {each: built_at + gap * rank for rank, each in enumerate(worked, 1)}


def _acls_of(entry: LayerEntry) -> dict[str, str]:
    given = entry.header.pax_headers if entry.header else {}
    return {name: given[name] for name in _ACL_HEADERS if name in given}


def _set_acls(
    container: Container, entries: Iterable[LayerEntry], times: Mapping[float, float]
) -> None:
    """Podman drops them as it unpacks, so the container's own tar writes those entries again."""
    with TemporaryFile() as file, container.putting() as archive:
        file.writelines(_as_tar(entries, times, with_acls=True))
        header = tarfile.TarInfo("logs/acls")
        header.size = file.tell()
        file.seek(0)
        archive.addfile(header, file)
    line = f"tar {_WITH_ACLS} -xpf /logs/acls --overwrite --numeric-owner -C /; rm /logs/acls"
    container.exec(line, _ACL_SECONDS, user=ROOT)


def _as_tar(
    entries: Iterable[LayerEntry], times: Mapping[float, float], with_acls: bool = False
) -> Iterator[bytes]:
    """Headers are written anew, so that the engine sees just what was checked."""
    for entry in entries:
        if given := entry.header:
            header = tarfile.TarInfo(entry.path.lstrip("/"))
            for name in ("mode", "uid", "gid", "linkname"):
                setattr(header, name, getattr(given, name))
            header.mtime = times.get(given.mtime, given.mtime)
            header.type = tarfile.REGTYPE if entry.content else given.type
            header.size = given.size if entry.content else 0
            if given.islnk():
                header.linkname = posixpath.normpath(given.linkname).lstrip("/")
            header.pax_headers = _acls_of(entry) if with_acls else {}
            yield header.tobuf()
            while entry.content and (chunk := entry.content.read(MIB)):
                yield chunk
            if padding := -header.size % tarfile.BLOCKSIZE:
                yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def files_at(
    container: Container, paths: Iterable[str], scratch: Path, most_bytes: int
) -> dict[str, Path]:
    """Copies of those absolute paths that are regular files. Ask before a submission is applied."""
    with TemporaryFile(dir=scratch) as file:
        wanted = (path for path in paths if not is_reserved(path))
        _pack(container, "--dereference --hard-dereference", wanted, file)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            found = copy_out(archive, scratch, most_bytes)
    return {name.removeprefix("."): copy for name, copy in found.items()}
