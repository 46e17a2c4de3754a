"""Files stored once, under their SHA-256. A tree is a blob that maps paths to blobs.

A tree also has its links and its unusual modes. A path with only a mode is a folder.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import IO

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from fullpass_formats.files.trees import Entry, entry_of, place_for, write_content, write_entry
from leaderboard.models import UnusedFile

_WRITERS = 32
_BATCH = 256
EXTRACT_ENDING = ".extract"


def storage_name(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


def _store(digest: str, content: File[bytes]) -> None:
    _call_off_deletion([digest])
    _save_if_absent(digest, content)


def _call_off_deletion(digests: Iterable[str]) -> None:
    """Do this before looking for a blob. If its deletion is under way, this waits for the end."""
    names = map(storage_name, digests)
    while batch := list(islice(names, _BATCH)):
        unused = UnusedFile.objects.filter(name__in=batch)
        if unused.exists():
            unused.delete()


def _save_if_absent(digest: str, content: File[bytes]) -> None:
    if not default_storage.exists(storage_name(digest)):
        default_storage.save(storage_name(digest), content)


def put_bytes(content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    _store(digest, ContentFile(content))
    return digest


def put_many(contents: Iterable[bytes]) -> list[str]:
    """Several are written at once, since each write waits for the disk or for S3."""
    stored, remaining = [], iter(contents)
    with ThreadPoolExecutor(_WRITERS) as pool:
        while batch := list(islice(remaining, _BATCH)):
            digests = [hashlib.sha256(content).hexdigest() for content in batch]
            _call_off_deletion(digests)
            list(pool.map(_save_if_absent, digests, map(ContentFile, batch)))
            stored += digests
    return stored


def put_file(path: Path, digest: str | None = None) -> str:
    """Pass `digest` where the file was hashed as it was written."""
    with path.open("rb") as content:
        digest = digest or hashlib.file_digest(content, "sha256").hexdigest()
        content.seek(0)
        _store(digest, File(content))
    return digest


def open_blob(digest: str) -> IO[bytes]:
    return default_storage.open(storage_name(digest))


def read_bytes(digest: str) -> bytes:
    with open_blob(digest) as content:
        return content.read()


def extract_of(digest: str, make: Callable[[], bytes]) -> bytes:
    """What is slow to read out of a blob. It is kept beside it, and made again if it is lost."""
    name = storage_name(digest) + EXTRACT_ENDING
    if not default_storage.exists(name):
        default_storage.save(name, ContentFile(make()))
    with default_storage.open(name) as content:
        extract: bytes = content.read()
    return extract


def _encoded_tree(tree: Mapping[str, str | Entry]) -> bytes:
    entries = {path: Entry(e) if isinstance(e, str) else e for path, e in tree.items()}
    files = {path: entry.digest for path, entry in entries.items() if entry.digest}
    modes = {path: entry.mode for path, entry in entries.items() if entry.mode}
    links = {path: entry.link for path, entry in entries.items() if entry.link}
    # Only where there are any, so that a tree of plain files keeps the digest that it always had.
    extras = {key: value for key, value in (("modes", modes), ("links", links)) if value}
    return json.dumps({"format": 1, "files": files, **extras}, sort_keys=True).encode()


def put_tree(tree: Mapping[str, str | Entry]) -> str:
    """A plain file may be given as its digest."""
    return put_bytes(_encoded_tree(tree))


def digest_of_tree(tree: Mapping[str, str | Entry]) -> str:
    """What `put_tree` would return, with nothing stored."""
    return hashlib.sha256(_encoded_tree(tree)).hexdigest()


def put_entries(files: Mapping[str, Path], *, exact: bool = False) -> dict[str, Entry]:
    entries = {path: entry_of(file, exact=exact) for path, file in files.items()}
    distinct = {entry.digest: files[path] for path, entry in entries.items() if entry.digest}
    _call_off_deletion(distinct)
    for digest, file in distinct.items():
        with file.open("rb") as content:
            _save_if_absent(digest, File(content))
    return entries


def put_files(files: Mapping[str, Path]) -> str:
    """Store the files and the tree that lists them."""
    return put_tree(put_entries(files))


def read_tree(digest: str) -> dict[str, str]:
    """The digest of each regular file."""
    files: dict[str, str] = json.loads(read_bytes(digest))["files"]
    return files


def read_entries(digest: str) -> dict[str, Entry]:
    tree = json.loads(read_bytes(digest))
    files, modes, links = (tree.get(key, {}) for key in ("files", "modes", "links"))
    return {
        path: Entry(files.get(path, ""), modes.get(path, 0), links.get(path, ""))
        for path in sorted({*files, *modes, *links})
    }


def write_out(tree: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    write_entries(read_entries(tree), folder)


def write_entries(entries: Mapping[str, Entry], folder: Path) -> None:
    # Links last, so that nothing is written through one.
    for path, entry in sorted(entries.items(), key=lambda item: bool(item[1].link)):
        if entry.digest:
            write_blob(entry.digest, place_for(folder, path), entry.mode)
        else:
            write_entry(entry, place_for(folder, path))


def write_blob(digest: str, file: Path, mode: int = 0) -> None:
    with open_blob(digest) as content:
        write_content(content, file, mode)
