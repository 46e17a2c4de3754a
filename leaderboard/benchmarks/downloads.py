"""A benchmark's tasks as a zip, made as it is sent.

Projects go into one git repository, so that the zip has each file once. Each is a commit with no
parent, so the repository tells nothing of the original history.
"""

import hashlib
import io
import json
import tomllib
import zipfile
import zlib
from collections.abc import Generator, Iterator, Mapping
from typing import IO, Any, NamedTuple

import tomli_w

from fullpass_formats.benchmarks import harbor_tasks
from fullpass_formats.benchmarks.harbor_config import CONFIG_FILE
from fullpass_formats.benchmarks.task_files import GIT_EXECUTABLE, GIT_LINK, GIT_PLAIN, is_solution
from fullpass_formats.benchmarks.task_settings import TASK_FILE, without_hidden_keys
from fullpass_formats.files.archives import zip_info
from fullpass_formats.files.trees import SCRIPT_START, Entry, below, usual_mode
from fullpass_formats.limits import MIB
from fullpass_formats.text_files import decode_text
from leaderboard import blobs
from leaderboard.benchmarks.case_files import COMMIT_FILE, PROJECT
from leaderboard.benchmarks.task_settings import stored_settings
from leaderboard.models import BenchmarkVersion, Task, TaskSet

_SIGNATURE = "Fullpass <> 0 +0000"


class File(NamedTuple):
    path: str
    # None for a link or a folder.
    content: IO[bytes] | None
    entry: Entry = Entry()


class GitExport:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._written: set[str] = set()
        # The mode and the object id of each blob that is written already.
        self._entries: dict[Entry, tuple[str, str]] = {}

    def commit(self, files: Mapping[str, Entry]) -> Generator[File, None, str]:
        """Yield the files that a commit of these blobs adds, and return its id."""
        if not self._written:
            yield self._file("HEAD", b"ref: refs/heads/main\n")
        top: dict[str, Any] = {}
        for path, entry in files.items():
            *folders, name = path.split("/")
            holder = top
            for folder in folders:
                holder = holder.setdefault(folder, {})
            holder[name] = entry
        tree = yield from self._tree(top)
        text = f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nStarting project\n"
        count = len(self._written)
        commit = yield from self._object("commit", text.encode())
        if len(self._written) > count:
            yield self._file(f"refs/tasks/{commit}", f"{commit}\n".encode())
        return commit

    def _tree(self, folder: dict[str, Any]) -> Generator[File, None, str]:
        entries = {}
        for name, child in folder.items():
            if isinstance(child, dict):
                # git sorts a folder as if its name ended in a slash.
                order, mode, object_id = f"{name}/", "40000", (yield from self._tree(child))
            else:
                order, (mode, object_id) = name, (yield from self._blob(child))
            entries[order.encode()] = f"{mode} {name}\0".encode() + bytes.fromhex(object_id)
        return (yield from self._object("tree", b"".join(entries[key] for key in sorted(entries))))

    def _blob(self, entry: Entry) -> Generator[File, None, tuple[str, str]]:
        if entry not in self._entries:
            content = entry.link.encode() or blobs.read_bytes(entry.digest)
            is_executable = entry.mode or content.startswith(SCRIPT_START)
            mode = GIT_LINK if entry.link else GIT_EXECUTABLE if is_executable else GIT_PLAIN
            self._entries[entry] = mode, (yield from self._object("blob", content))
        return self._entries[entry]

    def _object(self, kind: str, content: bytes) -> Generator[File, None, str]:
        stored = f"{kind} {len(content)}\0".encode() + content
        object_id = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
        if object_id not in self._written:
            self._written.add(object_id)
            yield self._file(f"objects/{object_id[:2]}/{object_id[2:]}", zlib.compress(stored, 1))
        return object_id

    def _file(self, path: str, content: bytes) -> File:
        return File(f"{self._folder}/{path}", io.BytesIO(content))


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
            for path, content, entry in _public_files(tasks, version.criteria_public):
                if content is None:
                    archive.writestr(zip_info(f"{top}/{path}", entry), entry.link)
                    continue
                with content:
                    chunk = content.read(MIB)
                    mode = entry.mode or usual_mode(chunk)
                    with archive.open(zip_info(f"{top}/{path}", Entry(path, mode)), "w") as output:
                        while chunk:
                            output.write(chunk)
                            yield pipe.take()
                            chunk = content.read(MIB)
        yield pipe.take()

    return chunks()


def _public_files(tasks: list[Task], criteria_public: bool) -> Iterator[File]:
    export = GitExport(_REPOSITORY)
    # Harbor looks for its tasks directly in the folder that it is given.
    cases = "" if all(task.is_harbor for task in tasks) else "cases/"
    for task in tasks:
        case, entries = f"{cases}{task.key}", blobs.read_entries(task.tree)
        if task.is_harbor:
            yield from _harbor_files(case, entries, criteria_public)
            continue
        added = {}
        if entries.pop(COMMIT_FILE, None):
            project = below(entries, PROJECT.rstrip("/"))
            entries = {path: e for path, e in entries.items() if not path.startswith(PROJECT)}
            commit = yield from export.commit(project)
            added["repository"] = {"path": f"../../{_REPOSITORY}", "commit": commit}
        for path, entry in entries.items():
            if path == TASK_FILE and (added or not criteria_public):
                settings = stored_settings(entry.digest) | added
                settings = settings if criteria_public else without_hidden_keys(settings)
                text = json.dumps(settings, indent=2, ensure_ascii=False)
                yield File(f"{case}/{path}", io.BytesIO(text.encode()))
            elif _is_public(path, criteria_public):
                yield _stored(f"{case}/{path}", entry)


def _stored(path: str, entry: Entry) -> File:
    return File(path, blobs.open_blob(entry.digest) if entry.digest else None, entry)


def _harbor_files(case: str, entries: dict[str, Entry], criteria_public: bool) -> Iterator[File]:
    for path, entry in entries.items():
        if path == CONFIG_FILE and entry.digest:
            text = decode_text(blobs.read_bytes(entry.digest), path)
            config = tomllib.loads(text)
            shown = _without_solution(
                config if criteria_public else harbor_tasks.public_config(config)
            )
            text = text if shown == config and criteria_public else tomli_w.dumps(shown)
            yield File(f"{case}/{path}", io.BytesIO(text.encode()))
        # A repository in the task's own folder has the solution in its history.
        elif harbor_tasks.is_public(path) or (
            criteria_public and not is_solution(path) and path.partition("/")[0] != ".git"
        ):
            yield _stored(f"{case}/{path}", entry)


def _without_solution(table: dict[str, Any]) -> dict[str, Any]:
    """Such as [solution], and "solution_explanation" in [metadata]."""
    return {
        key: _without_solution(value) if key == "metadata" else value
        for key, value in table.items()
        if not key.startswith("solution")
    }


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
