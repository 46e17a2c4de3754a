"""Write stored projects as the files of one git repository, so that a download has each file once.

Each project is a commit with no parent, so the repository tells nothing of the original history.
"""

import hashlib
import io
import zlib
from collections.abc import Generator, Mapping
from typing import IO, Any, NamedTuple

from fullpass_formats.files.trees import Entry
from leaderboard import blobs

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
        self._entries: dict[str, tuple[str, str]] = {}

    def commit(self, files: Mapping[str, str]) -> Generator[File, None, str]:
        """Yield the files that a commit of these blobs adds, and return its id."""
        if not self._written:
            yield self._file("HEAD", b"ref: refs/heads/main\n")
        top: dict[str, Any] = {}
        for path, digest in files.items():
            *folders, name = path.split("/")
            holder = top
            for folder in folders:
                holder = holder.setdefault(folder, {})
            holder[name] = digest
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

    def _blob(self, digest: str) -> Generator[File, None, tuple[str, str]]:
        if digest not in self._entries:
            content = blobs.read_bytes(digest)
            mode = "100755" if content.startswith(b"#!") else "100644"
            self._entries[digest] = mode, (yield from self._object("blob", content))
        return self._entries[digest]

    def _object(self, kind: str, content: bytes) -> Generator[File, None, str]:
        stored = f"{kind} {len(content)}\0".encode() + content
        object_id = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
        if object_id not in self._written:
            self._written.add(object_id)
            yield self._file(f"objects/{object_id[:2]}/{object_id[2:]}", zlib.compress(stored, 1))
        return object_id

    def _file(self, path: str, content: bytes) -> File:
        return File(f"{self._folder}/{path}", io.BytesIO(content))
