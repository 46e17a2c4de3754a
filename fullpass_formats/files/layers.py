"""OCI layers: tar files that hold the changes to a file system, deletions included.

A layer is untrusted. It is read as a stream, and unpacked nowhere but in a container. That of a
task with steps is the state after the last, and carries a layer for each earlier step.
"""

import gzip
import posixpath
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from fullpass_formats.files.archive_entries import ArchiveEntry, EntryKind, tar_entries
from fullpass_formats.limits import DEFAULT_LIMITS, KIB, Limits, size_in_words
from fullpass_formats.problems import InvalidInput, ProblemList

LAYER_ENDINGS = (".layer.tar", ".layer.tar.gz", ".layer.tar.zst")
# Where a layer has those of earlier steps, as 1.layer.tar.gz and so on.
STEPS = "/logs/steps"
# An empty file that is dated when the work began. Older times were preserved or set on purpose.
STARTED = "/logs/started"
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
# Linux allows no more.
_LONGEST_PATH_BYTES, _LONGEST_NAME_BYTES = 4095, 255
_BLOCK_BYTES = 4 * KIB


@dataclass(frozen=True)
class LayerEntry:
    # Absolute and normalised.
    path: str
    # None where `path` is deleted. An opaque folder has its contents deleted, as "folder/".
    header: tarfile.TarInfo | None
    # Of a regular file. It can be read until the next entry is asked for.
    content: IO[bytes] | None = None


def is_layer(name: str) -> bool:
    return name.lower().endswith(LAYER_ENDINGS)


def layer_stem(name: str) -> str | None:
    """A layer's name without its ending, or None for any other file."""
    return next((name[: -len(end)] for end in LAYER_ENDINGS if name.lower().endswith(end)), None)


def is_empty_layer(file: Path) -> bool:
    """`solve` leaves one for a task that it starts no agent on."""
    return not any(read_layer(file))


def whiteout(path: str) -> tarfile.TarInfo:
    """The entry that deletes `path`."""
    folder, name = posixpath.split(path.strip("/"))
    return tarfile.TarInfo(posixpath.join(folder, _WHITEOUT + name))


def start_of_work(seconds: float) -> tarfile.TarInfo:
    header = tarfile.TarInfo(STARTED[1:])
    header.mtime = seconds
    return header


def read_layer(file: Path, name: str = "", limits: Limits = DEFAULT_LIMITS) -> Iterator[LayerEntry]:
    """Devices and pipes are left out. `name` is what problems call the file."""
    for entry in _checked_entries(file, name or file.name, limits):
        folder, last = posixpath.split(path := _path_of(entry))
        if last == _OPAQUE:
            yield LayerEntry(f"{folder.rstrip('/')}/", None)
        elif last.startswith(_WHITEOUT):
            if (deleted := last.removeprefix(_WHITEOUT)) not in ("", ".", ".."):
                yield LayerEntry(posixpath.join(folder, deleted), None)
        elif path != "/" and entry.kind is not EntryKind.SPECIAL:
            content = entry.open() if entry.kind is EntryKind.FILE else None
            yield LayerEntry(path, entry.tar_header, content)


def check_layer(file: Path, name: str = "", limits: Limits = DEFAULT_LIMITS) -> int:
    """Read a layer to its end, and refuse it if need be. Returns the room that it takes on disk."""
    name = name or file.name
    with TemporaryDirectory(prefix="fullpass-") as scratch:
        size, steps = _scan(file, name, limits, Path(scratch))
        for number, step in enumerate(steps, 1):
            size += _scan(step, f"{name}, step {number}", limits, None)[0]
            if size > limits.unpacked_bytes:
                raise InvalidInput.because(*_too_large(limits), name)
    return size


def earlier_steps(file: Path, folder: Path) -> list[Path]:
    """The layers of the steps before the last, in order, copied into `folder`."""
    return _scan(file, "layer", DEFAULT_LIMITS, folder)[1]


def join_steps(layers: Sequence[Path], target: Path) -> None:
    """One layer from those of each step, which are compressed with gzip."""
    with target.open("wb") as output:
        for number, layer in enumerate(layers[:-1], 1):
            header = tarfile.TarInfo(f"{STEPS[1:]}/{number}.layer.tar.gz")
            header.size = layer.stat().st_size
            # gzip reads members that follow one another as one, so nothing is compressed twice.
            with gzip.GzipFile("", "wb", 0, output, 0) as member, layer.open("rb") as content:
                member.write(header.tobuf())
                shutil.copyfileobj(content, member)
                member.write(bytes(-header.size % tarfile.BLOCKSIZE))
        with layers[-1].open("rb") as last:
            shutil.copyfileobj(last, output)


def _scan(file: Path, name: str, limits: Limits, folder: Path | None) -> tuple[int, list[Path]]:
    """The room that a layer takes, and its steps' layers if there is a `folder` for them."""
    size, steps = 0, list[tuple[str | None, Path]]()
    for entry in _checked_entries(file, name, limits):
        size += max(entry.size, _BLOCK_BYTES)
        above, last = posixpath.split(_path_of(entry))
        if folder and above == STEPS and entry.kind is EntryKind.FILE and is_layer(last):
            steps.append((layer_stem(last), copy := folder / f"{len(steps)}.layer.tar"))
            with copy.open("wb") as output:
                try:
                    output.writelines(entry.chunks())
                except InvalidInput as refusal:
                    raise InvalidInput.because(*_about_layer(refusal, limits), name) from refusal
    by_number, numbers = dict(steps), [str(number) for number in range(1, len(steps) + 1)]
    if by_number.keys() != set(numbers):
        message = f"The layers in {STEPS} must be numbered from 1, each number once. Rename them."
        raise InvalidInput.because("damaged_layer", message, name)
    return size, [by_number[number] for number in numbers]


def _path_of(entry: ArchiveEntry) -> str:
    return posixpath.normpath(f"/{entry.name.lstrip('/')}")


def _checked_entries(file: Path, name: str, limits: Limits) -> Iterator[ArchiveEntry]:
    try:
        with file.open("rb") as stream:
            for count, entry in enumerate(tar_entries(stream, limits), 1):
                if count > limits.entries:
                    message = (
                        f"The layer has more than {limits.entries:,} files and folders, the limit "
                        "on entries. Leave out caches."
                    )
                    raise InvalidInput.because("too_many_entries", message)
                _check_names(entry)
                yield entry
    except InvalidInput as refusal:
        problems = ProblemList()
        problems.add(*_about_layer(refusal, limits), name)
        raise InvalidInput(problems.listed()) from refusal


def _about_layer(refusal: InvalidInput, limits: Limits) -> tuple[str, str]:
    """The code and the message. The tar reader's own messages speak of a run's archive."""
    problem = refusal.problems[0]
    if problem.code == "broken_archive":
        cause = f" ({refusal.__cause__})" if refusal.__cause__ else ""
        message = f"The layer is damaged, was cut short or is no tar file{cause}. Write it again."
        return "damaged_layer", message
    if problem.code == "unpacked_too_large":
        return _too_large(limits)
    return problem.code, problem.message


def _too_large(limits: Limits) -> tuple[str, str]:
    limit = size_in_words(limits.unpacked_bytes)
    message = f"The layer unpacks to more than {limit}, the limit on unpacked size."
    return "unpacked_too_large", f"{message} Leave out caches."


def _check_names(entry: ArchiveEntry) -> None:
    assert entry.tar_header, "A layer is a tar file."
    target = entry.tar_header.linkname
    for path in (entry.name, target if entry.kind is EntryKind.HARD_LINK else ""):
        if ".." in path.split("/"):
            message = f'The path "{path}" has ".." in it. Spell it from the root.'
            raise InvalidInput.because("escaping_path", message)
    for path in (entry.name, target):
        if "\0" in path:
            raise InvalidInput.because("bad_name", f'The path "{path}" has a NUL. Rename it.')
        encoded = path.encode(errors="surrogateescape")
        names = (name.removeprefix(_WHITEOUT.encode()) for name in encoded.split(b"/"))
        if len(encoded) > _LONGEST_PATH_BYTES or max(map(len, names)) > _LONGEST_NAME_BYTES:
            message = f'The path "{path}" is longer than Linux allows. Shorten it.'
            raise InvalidInput.because("name_too_long", message)
