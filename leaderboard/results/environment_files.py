"""Read the files such as `.env` out of a submission, since its diff may show only some of them."""

import base64
import io
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO

from fullpass_formats.files.layers import STEPS, is_layer, read_layer
from fullpass_formats.limits import KIB
from fullpass_formats.problems import InvalidInput
from fullpass_formats.secret_patterns import is_environment_file
from fullpass_formats.text_files import open_text
from grading.sandbox.scratch import private_folder
from leaderboard import blobs
from leaderboard.masking import MOST_SECRET_BYTES, UNKNOWN, Secrets
from leaderboard.models import HandedIn, Task

# git takes a file in UTF-16 for a binary one.
_BINARY_FILE = re.compile(
    rb"^diff --git (.*+)\n(?:(?!diff ).*+\n){0,8}GIT binary patch\r?\n"
    rb"(literal|delta) \d+\r?\n((?:\S++\r?\n)*+)",
    re.M,
)


class _Unreadable(Exception):
    pass


def secrets_of(solution: HandedIn, task: Task) -> Secrets:
    if solution.layer:
        return _secrets_in(of_layer(solution.layer))
    if solution.patch:
        return _of_patch(solution.patch)
    return _secrets_in(_as_diff(_in_tree(solution.tree, task))) if solution.tree else Secrets()


@lru_cache(maxsize=8)
def _of_patch(digest: str) -> Secrets:
    """The largest takes seconds to search, and each file that a page loads asks again."""
    patch = blobs.read_bytes(digest)
    binary = _secrets_in(_as_diff(_in_binary_patch(patch)))
    return Secrets.of(patch.decode(errors="replace")) | binary


def _secrets_in(diff: str | None) -> Secrets:
    return UNKNOWN if diff is None else Secrets.of(diff)


def of_layer(digest: str, file: Path | None = None) -> str | None:
    """A layer may take a minute to read, so that is done once. `file` is a copy that is at hand."""

    def read() -> bytes:
        with private_folder() as scratch:
            layer = file or Path(scratch, "layer")
            if not file:
                blobs.write_blob(digest, layer)
            return json.dumps(_as_diff(_in_layer(layer, Path(scratch, "step")))).encode()

    diff: str | None = json.loads(blobs.extract_of(digest, read))
    return diff


def _as_diff(files: Iterable[IO[bytes]]) -> str | None:
    """One that adds these files. None if they cannot all be read."""
    lines, room = [], MOST_SECRET_BYTES
    try:
        for file in files:
            content = file.read(KIB)
            # Some textures end in .env too.
            if "\0" not in _decoded(content):
                content += file.read(room)
                lines += ["--- /dev/null", "+++ b/.env"]
                lines += [f"+{line}" for line in _decoded(content).split("\n")]
            if (room := room - max(KIB, len(content))) < 0:
                return None
    except (InvalidInput, _Unreadable):
        return None
    return "\n".join(lines)


def _decoded(content: bytes) -> str:
    return open_text(io.BytesIO(content), errors="replace").read()


def _in_tree(tree: str, task: Task) -> Iterator[IO[bytes]]:
    found = {digest for path, digest in blobs.read_tree(tree).items() if is_environment_file(path)}
    if found and task.tree:
        # What came with the task is no secret of the submitter's.
        found -= {*blobs.read_tree(task.tree).values()}
    for digest in sorted(found):
        with blobs.open_blob(digest) as content:
            yield content


def _in_layer(layer: Path, step: Path | None) -> Iterator[IO[bytes]]:
    """The layer of each earlier step is copied to `step`, and read too."""
    for entry in read_layer(layer):
        if entry.content and is_environment_file(entry.path):
            yield entry.content
        elif entry.content and step and entry.path.startswith(f"{STEPS}/") and is_layer(entry.path):
            with step.open("wb") as copy:
                shutil.copyfileobj(entry.content, copy)
            yield from _in_layer(step, None)


def _in_binary_patch(patch: bytes) -> Iterator[IO[bytes]]:
    for names, kind, data in _BINARY_FILE.findall(patch):
        name = names.rstrip(b'"\r').rpartition(b" ")[2]
        if not is_environment_file(name.decode(errors="replace")):
            continue
        if kind == b"delta":
            raise _Unreadable
        try:
            # Each line starts with its length, and only the last one is padded.
            packed = base64.b85decode(b"".join(line[1:] for line in data.split()))
            yield io.BytesIO(zlib.decompressobj().decompress(packed, MOST_SECRET_BYTES + 1))
        except (ValueError, zlib.error):
            raise _Unreadable from None
