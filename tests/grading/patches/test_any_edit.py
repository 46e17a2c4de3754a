"""Any edit that git can express, in each way of saving it, gives the edited project."""

import random
import subprocess

import pytest

from fullpass_formats.files.trees import entry_of, read_tree, write_tree
from fullpass_formats.runs.submitted_apps import Patch
from grading.patches.applying import apply_patch
from grading.patches.changes import lay_changes
from tests.suite_runs import commit_all

NAMES = ["a.py", "b c.txt", "é.md", "src/a.py", "src/deep/x y", 'say "hi"', "b/a", "-dash"]
LINES = ["x = 1", "", "-- a/f", "++ b/f", "@@ -1 +1 @@", "\\ no", "\tcafé ", "diff --git a b", "y"]
DIFFS = {
    "plain": ["diff"],
    "renames": ["diff", "-M", "-C"],
    "no prefix": ["diff", "--no-prefix"],
    "no context": ["diff", "-U0"],
    "colour": ["diff", "--color=always"],
    "mail": ["format-patch", "--stdout"],
}
SAVED = {
    "as it is": lambda diff: diff,
    "no last line end": lambda diff: diff.removesuffix(b"\n"),
    "byte-order mark": lambda diff: diff.decode().encode("utf-8-sig"),
    "text mode on Windows": lambda diff: diff.replace(b"\n", b"\r\n"),
    "UTF-16": lambda diff: diff.decode().replace("\n", "\r\n").encode("utf-16"),
}


def text(rng):
    lines = [f"{rng.choice(LINES)}{rng.choice(['', n])}" for n in range(rng.randrange(12))]
    ending = rng.choice(["\n", "\n", "\r\n"])
    return (ending.join(lines) + rng.choice([ending, ending, ""])).encode()


def write(rng, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(b"\0" + rng.randbytes(40) if rng.random() < 0.15 else text(rng))


def edit(rng, root):
    files = sorted(path for path in read_tree(root, links=True) if not (root / path).is_symlink())
    file, new = root / rng.choice(files), root / f"{rng.choice(NAMES)}.{rng.randrange(10**6)}"
    new.parent.mkdir(parents=True, exist_ok=True)
    match rng.choice(["lines", "lines", "rewrite", "add", "delete", "move", "mode", "link"]):
        case "lines":
            lines = file.read_bytes().splitlines(keepends=True)
            at = rng.randrange(len(lines) + 1)
            lines[at : at + rng.randrange(3)] = lines[:1] * rng.randrange(3)
            file.write_bytes(b"".join(lines))
        case "rewrite":
            write(rng, file)
        case "add":
            write(rng, new)
        case "delete":
            file.unlink()
        case "move":
            file.rename(new)
        case "mode":
            file.chmod(0o755)
        case "link":
            (root / f"link{rng.randrange(10**6)}").symlink_to(file.relative_to(root))


def entries(folder):
    return {path: entry_of(file) for path, file in read_tree(folder, links=True).items()}


@pytest.mark.long
@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("written", DIFFS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10))]
)
def test_the_patched_project_is_the_edited_one(tmp_path, sandbox, seed, written, saved):
    rng, repository = random.Random(f"{seed} {written} {saved}"), tmp_path / "repository"
    for name in NAMES:
        write(rng, repository / name)
    write_tree(read_tree(repository), project := tmp_path / "project")
    start = commit_all(repository)
    for number in range(3):
        write(rng, repository / f"new{number}")
        for _ in range(3):
            edit(rng, repository)
        commit_all(repository)
    diff = subprocess.check_output(["git", "-C", repository, *DIFFS[written], "--binary", start])
    (file := tmp_path / "saved.patch").write_bytes(SAVED[saved](diff))
    patch = Patch(file, file.name).write(tmp_path / "read.patch")
    changes = apply_patch(patch, read_tree(project), sandbox, print)
    lay_changes(changes, project)
    assert entries(project) == entries(repository)
