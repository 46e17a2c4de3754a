"""A benchmark's tasks as a zip, made as it is sent."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import tomli_w

from leaderboard import blobs
from leaderboard.models import BenchmarkVersion, TaskSet

# A list of what may go, not of what may not: a case folder can hold anything.
_OPEN_FILES = ("user_queries.json", "task.json")


class _Pipe(io.RawIOBase):
    """Keeps what was written until it is taken."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pending += data
        return len(data)

    def take(self) -> bytes:
        data, self._pending = bytes(self._pending), bytearray()
        return data


def tasks_zip(version: BenchmarkVersion) -> Iterator[bytes]:
    """Hidden criteria, with their checks and flipped data, are left out for everyone."""
    top, pipe = version.benchmark.slug, _Pipe()
    settings, tasks = _settings_file(version), list(version.tasks.all())

    def chunks() -> Iterator[bytes]:
        with zipfile.ZipFile(pipe, "w") as archive:
            archive.writestr(f"{top}/benchmark.toml", settings)
            for task in tasks:
                for path, digest in blobs.read_tree(task.tree).items():
                    if (
                        version.criteria_public
                        or path in _OPEN_FILES
                        or path.startswith("project/")
                    ):
                        with archive.open(f"{top}/cases/{task.key}/{path}", "w") as entry:
                            yield from _copy(digest, entry, pipe)
        yield pipe.take()

    return chunks()


def _copy(digest: str, entry: IO[bytes], pipe: _Pipe) -> Iterator[bytes]:
    with blobs.open_blob(digest) as content:
        for chunk in iter(partial(content.read, 1024**2), b""):
            entry.write(chunk)
            yield pipe.take()


def _settings_file(version: BenchmarkVersion) -> str:
    caps = {"seconds": version.cap_seconds, "turns": version.cap_turns}
    settings = {
        "name": version.benchmark.name,
        "description": version.benchmark.description,
        "version": version.label,
        "criteria": "public" if version.criteria_public else "hidden",
        "caveats": version.caveats,
        "require_logs": version.require_logs,
        "caps": {name: cap for name, cap in caps.items() if cap},
        "tracks": dict(version.task_sets.exclude(key=TaskSet.ALL).values_list("key", "name")),
    }
    return tomli_w.dumps({name: value for name, value in settings.items() if value})
