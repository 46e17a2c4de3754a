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
from leaderboard.benchmarks.case_files import COMMIT_FILE, PROJECT
from leaderboard.benchmarks.git_export import GitExport
from leaderboard.benchmarks.task_settings import stored_settings
from leaderboard.models import BenchmarkVersion, Task, TaskSet

_REPOSITORY = "repositories/projects.git"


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
            for path, content in _public_files(tasks, version.criteria_public):
                with content, archive.open(f"{top}/{path}", "w") as entry:
                    for chunk in iter(partial(content.read, MIB), b""):
                        entry.write(chunk)
                        yield pipe.take()
        yield pipe.take()

    return chunks()


def _public_files(tasks: list[Task], criteria_public: bool) -> Iterator[tuple[str, IO[bytes]]]:
    export = GitExport(_REPOSITORY)
    for task in tasks:
        case, files = f"cases/{task.key}", blobs.read_tree(task.tree)
        added = {}
        if files.pop(COMMIT_FILE, None):
            project = {
                p.removeprefix(PROJECT): d for p, d in files.items() if p.startswith(PROJECT)
            }
            files = {path: digest for path, digest in files.items() if not path.startswith(PROJECT)}
            commit = yield from export.commit(project)
            added["repository"] = {"path": f"../../{_REPOSITORY}", "commit": commit}
        for path, digest in files.items():
            if path == TASK_FILE and (added or not criteria_public):
                settings = stored_settings(digest) | added
                settings = settings if criteria_public else without_hidden_keys(settings)
                text = json.dumps(settings, indent=2, ensure_ascii=False)
                yield f"{case}/{path}", io.BytesIO(text.encode())
            elif _is_public(path, criteria_public):
                yield f"{case}/{path}", blobs.open_blob(digest)


def _is_public(path: str, criteria_public: bool) -> bool:
    if criteria_public:
        return not is_solution(path)
    # What may go is named, and not what may not, since a task's folder can hold anything.
    return path == "user_queries.json" or path.startswith(PROJECT)


def _settings_file(version: BenchmarkVersion) -> str:
    caps = {"seconds": version.cap_seconds, "turns": version.cap_turns}
    settings = {
        "name": version.benchmark.name,
        "description": version.benchmark.description,
        "version": version.label,
        "criteria": "public" if version.criteria_public else "hidden",
        "subset_of": version.subset_of,
        "caveats": version.caveats,
        "require_logs": version.require_logs,
        "caps": {name: cap for name, cap in caps.items() if cap},
        "tracks": dict(version.task_sets.exclude(key=TaskSet.ALL).values_list("key", "name")),
    }
    return tomli_w.dumps({name: value for name, value in settings.items() if value})
