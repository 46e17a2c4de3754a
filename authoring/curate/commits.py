"""Write out a commit's files, running nothing that its repository configures.

Git works in an empty repository of ours that borrows only the other's objects. So it never reads
that one's config, hooks, filters or remotes.
"""

import io
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.curate.queries import Unusable
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.files.trees import write_file
from fullpass_formats.limits import DEFAULT_LIMITS, MIB, size_in_words

_SECONDS = 120
_MOST_BYTES = 512 * MIB
_REGULAR_FILE = re.compile(rb"100\d{3} blob (\w+) +(\d+)\t(.+)", re.S)


def write_commit(folder: Path, commit: str, target: Path) -> None:
    """Write the commit's files below `folder`, which may be a subfolder of its repository."""
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", commit):
        raise _lost("The transcript's commit is not a commit id.")
    objects, below = _locate(folder)
    with TemporaryDirectory(prefix="fullpass-git-") as own:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": own,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DEFAULT_HASH": "sha256" if len(commit) == 64 else "sha1",
        }
        _git(environment, "init", "--bare", "--template=")
        environment["GIT_OBJECT_DIRECTORY"] = str(objects)
        files = _listed(_git(environment, "ls-tree", "-r", "-l", "-z", f"{commit}:{below}"))
        wanted = b"".join(blob + b"\n" for blob, _, _ in files)
        contents = io.BytesIO(_git(environment, "cat-file", "--batch", given=wanted))
    target.mkdir(parents=True, exist_ok=True)
    for _, size, path in files:
        contents.readline()
        write_file(io.BytesIO(contents.read(size)), target, path)
        contents.read(1)


def _listed(listing: bytes) -> list[tuple[bytes, int, str]]:
    entries = filter(None, map(_REGULAR_FILE.fullmatch, listing.split(b"\0")))
    files = [(entry[1], int(entry[2]), os.fsdecode(entry[3])) for entry in entries]
    files = [file for file in files if not any(map(is_skipped, file[2].split("/")))]
    if len(files) > DEFAULT_LIMITS.entries or sum(size for _, size, _ in files) > _MOST_BYTES:
        limit = f"{DEFAULT_LIMITS.entries:,} files or {size_in_words(_MOST_BYTES)}"
        raise _lost(f"The commit has over {limit}. Give the app's subfolder as --repository.")
    return files


def _locate(folder: Path) -> tuple[Path, str]:
    """The repository's objects, and the folder's path within it."""
    folder = folder.resolve()
    if (folder / "objects").is_dir() and (folder / "HEAD").is_file():
        return folder / "objects", ""
    for top in (folder, *folder.parents) if folder.is_dir() else ():
        git = top / ".git"
        # A worktree or a submodule has a file that points to its repository.
        if git.is_file():
            git = top / git.read_text().removeprefix("gitdir:").strip()
        if (git / "commondir").is_file():
            git /= (git / "commondir").read_text().strip()
        if (git / "objects").is_dir():
            return git / "objects", "/".join(folder.relative_to(top).parts)
    raise _lost("The repository was not found. Say where it is with --repository.")


def _git(environment: dict[str, str], *arguments: str, given: bytes = b"") -> bytes:
    try:
        return subprocess.run(
            ["git", *arguments],
            input=given,
            env=environment,
            cwd=environment["GIT_DIR"],
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except FileNotFoundError:
        raise _lost("Git is not installed.") from None
    except subprocess.SubprocessError:
        raise _lost("Git could not read the commit. Check --repository, or fetch it.") from None


def _lost(detail: str) -> Unusable:
    return Unusable("app_not_recovered", detail)
