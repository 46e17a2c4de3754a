"""A benchmark's tasks as a zip, made as it is sent."""

import io
import json
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import tomli_w

from fullpass_formats.benchmarks.task_files import is_solution
from fullpass_formats.benchmarks.task_settings import TASK_FILE, without_hidden_keys
from fullpass_formats.limits import MIB
from leaderboard import blobs
from leaderboard.benchmarks.task_settings import stored_settings
from leaderboard.models import BenchmarkVersion, Task, TaskSet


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
    """Nobody gets the solutions. Nor hidden criteria, with their checks, tests and data."""
    top, pipe = version.benchmark.slug, _Pipe()
    settings, tasks = _settings_file(version), list(version.tasks.all())

    def chunks() -> Iterator[bytes]:
        with zipfile.ZipFile(pipe, "w") as archive:
            archive.writestr(f"{top}/benchmark.toml", settings)
            for task in tasks:
                for path, content in _public_files(task, version.criteria_public):
                    name = f"{top}/cases/{task.key}/{path}"
                    with content, archive.open(name, "w") as entry:
                        for chunk in iter(partial(content.read, MIB), b""):
                            entry.write(chunk)
                            yield pipe.take()
        yield pipe.take()

    return chunks()


def _public_files(task: Task, criteria_public: bool) -> Iterator[tuple[str, IO[bytes]]]:
    for path, digest in blobs.read_tree(task.tree).items():
        if criteria_public:
            if not is_solution(path):
                yield path, blobs.open_blob(digest)
        elif path == TASK_FILE:
            settings = without_hidden_keys(stored_settings(digest))
            yield path, io.BytesIO(json.dumps(settings, indent=2, ensure_ascii=False).encode())
        elif path == "user_queries.json" or path.startswith("project/"):
            # What may go is named, and not what may not, since a task's folder can hold anything.
            yield path, blobs.open_blob(digest)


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
