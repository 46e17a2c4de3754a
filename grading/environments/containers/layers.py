"""Save what has changed in a container as a layer, and apply a layer to another."""

import gzip
import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

from docker.errors import APIError

from fullpass_formats.files.layers import LayerEntry, read_layer, whiteout
from fullpass_formats.limits import MIB
from grading.environments.containers.container import Container, copy_out
from grading.faults import BuildFailed, EnvironmentFailed

# The engine's and the verifier's. They are in no layer that we save, and ignored in any other.
_RESERVED = (
    *("/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab"),
    *("/run/.containerenv", "/.dockerenv"),
    *("/tests", "/solution", "/logs/verifier", "/logs/agent", "/logs/paths"),
)
_DELETED = 2
_PACK = "tar -cf - --numeric-owner --no-recursion -C / --null -T"


def is_below(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def entries_of(layer: Path) -> Iterator[LayerEntry]:
    """Those that are applied. /logs itself must stay the folder that it is."""
    return (
        entry
        for entry in read_layer(layer, "layer")
        if not is_below(entry.path, _RESERVED) and entry.path.rstrip("/") not in ("", "/logs")
    )


def save_layer(container: Container, layer: Path, leave_out: Iterable[str] = ()) -> None:
    """Write the changes since the container started, compressed with gzip."""
    skipped = (*_RESERVED, *leave_out)
    changes = {
        change["Path"]: change["Kind"]
        for change in container.api.diff(container.name) or ()
        if not is_below(change["Path"], skipped) and change["Path"] != "/logs"
    }
    deleted = {path for path, kind in changes.items() if kind == _DELETED}
    with gzip.open(layer, "wb", compresslevel=1) as output:
        for path in sorted(deleted):
            if posixpath.dirname(path) not in deleted:
                output.write(whiteout(path).tobuf())
        kept = (f".{path}" for path in sorted(changes.keys() - deleted))
        # A file may vanish while it is packed, so only a missing tar counts as a failure.
        if container.for_paths(_PACK, kept, "\0", output) > 2:  # type: ignore[arg-type]
            raise EnvironmentFailed("Changes are saved with GNU tar, which the image lacks.")
        output.write(bytes(2 * tarfile.BLOCKSIZE))


def apply_layer(container: Container, layer: Path, deleted: Iterable[str]) -> None:
    """Deletions go first, while the container has only the image's own programs."""
    container.delete(deleted)
    try:
        container.unpack(_as_tar(entries_of(layer)))
    except APIError as error:
        if error.status_code == 404 or "no space left" in str(error.explanation):
            raise
        raise BuildFailed(f"The layer cannot be unpacked: {error.explanation}") from None


def _as_tar(entries: Iterable[LayerEntry]) -> Iterator[bytes]:
    """Headers are written anew, so that the engine sees just what was checked."""
    for entry in entries:
        if given := entry.header:
            header = tarfile.TarInfo(entry.path.lstrip("/"))
            for name in ("mode", "uid", "gid", "mtime", "linkname"):
                setattr(header, name, getattr(given, name))
            header.type = tarfile.REGTYPE if entry.content else given.type
            header.size = given.size if entry.content else 0
            if given.islnk():
                header.linkname = posixpath.normpath(given.linkname).lstrip("/")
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
        pack = _PACK.replace("tar ", "tar --dereference --hard-dereference ")
        wanted = (f".{path}" for path in paths if not is_below(path, _RESERVED))
        container.for_paths(pack, wanted, "\0", file)
        file.write(bytes(2 * tarfile.BLOCKSIZE))
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            found = copy_out(archive, scratch, most_bytes)
    return {name.removeprefix("."): copy for name, copy in found.items()}
