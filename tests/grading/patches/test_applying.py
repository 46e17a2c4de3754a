"""Patches as git and diff write them, applied in the sandbox."""

import subprocess

import pytest

from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import PatchFailed
from grading.options import GradingOptions
from grading.patches.applying import apply_patch
from grading.pipeline import grade_task
from tests.factories import write_files
from tests.suite_runs import commit_all

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def apply(tmp_path, sandbox):
    def applied(patch, files):
        (file := tmp_path / "a.patch").write_bytes(
            patch.encode() if isinstance(patch, str) else patch
        )
        starting = read_tree(write_files(tmp_path / "start", files))
        changes = apply_patch(file, starting, sandbox, lambda _: None)
        return {path: new and new.read_bytes() for path, new in changes.items()}

    return applied


def test_renames_deletions_binary_files_and_unusual_names(apply, tmp_path):
    files = {"old name.txt": LINES, "é.txt": "a\n", "gone": "x\n", "my logo.bin": "\0a", "same": ""}
    repository = write_files(tmp_path / "repo", files)
    commit_all(repository)
    (repository / "old name.txt").rename(repository / "new name.txt")
    (repository / "gone").unlink()
    commit_all(write_files(repository, {"é.txt": "b\n", "my logo.bin": "\0b", "gone/in": "y\n"}))
    patch = subprocess.check_output(["git", "-C", repository, "diff", "--binary", "-M", "HEAD~"])
    assert apply(patch, files) == {
        "old name.txt": None,
        "new name.txt": LINES.encode(),
        "é.txt": b"b\n",
        "gone": None,
        "gone/in": b"y\n",
        "my logo.bin": b"\0b",
    }


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/src/f\n+++ b/src/f\n@@ -1,3 +1,3 @@\n stale\n-b\n+B\n c\n",
        "--- src/f\t2026-01-01\n+++ src/f\t2026-01-02\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n",
    ],
    ids=["stale context", "no prefix"],
)
def test_a_patch_that_git_refuses_may_still_apply(apply, patch):
    assert apply(patch, {"src/f": "a\nb\nc\n"}) == {"src/f": b"a\nB\nc\n"}


def test_a_patch_is_applied_whole_or_not_at_all(apply):
    patch = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+A\n--- a/g\n+++ b/g\n@@ -1 +1 @@\n-other\n+B\n"
    with pytest.raises(PatchFailed):
        apply(patch, {"f": "a\n", "g": "b\n"})


def test_a_link_to_a_file_outside_is_left_out(apply, tmp_path):
    (outside := tmp_path / "outside").write_text("Private.")
    patch = (
        "diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n"
        f"@@ -0,0 +1 @@\n+{outside}\n\\ No newline at end of file\n"
    )
    assert apply(patch, {"f": ""}) == {}


@pytest.mark.long
def test_a_page_is_graded_from_a_patch(bench, tmp_path):
    bench.write(bench.folder, {"project/index.html": "<h1>Old</h1>\n"})
    task = bench.task("def criterion_1(page): assert page.inner_text('h1') == 'New'")
    patch = tmp_path / "a.patch"

    def grade(old):
        patch.write_text(
            "diff --git a/logo.png b/logo.png\nBinary files /dev/null and b/logo.png differ\n"
            "diff --git a/index.html b/index.html\n"
            f"--- a/index.html\n+++ b/index.html\n@@ -1 +1 @@\n-{old}\n+<h1>New</h1>\n"
        )
        return grade_task(task, patch, bench.evidence, GradingOptions())

    applied = grade("<h1>Old</h1>")
    assert encode(applied.verdicts) == "P"
    assert applied.dropped == ["logo.png"]
    assert grade("<h1>Other</h1>").outcome == Outcome.BUILD_FAILED


def test_a_new_file_stays_in_its_folder_where_git_wrote_no_prefix(apply):
    patch = (
        "diff --git src/new.py src/new.py\nnew file mode 100644\n"
        "--- /dev/null\n+++ src/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
    )
    assert apply(patch, {"src/old.py": ""}) == {"src/new.py": b"x = 1\n"}


@pytest.mark.parametrize("names", ["src/c.py src/c.py", "a/src/c.py a/src/c.py"])
def test_a_header_that_repeats_a_name_does_not_spoil_prefixed_paths(apply, names):
    patch = f"diff --git {names}\n--- a/src/c.py\n+++ b/src/c.py\n@@ -1 +1 @@\n-x = 0\n+x = 1\n"
    assert apply(patch, {"src/c.py": "x = 0\n"}) == {"src/c.py": b"x = 1\n"}


EDIT = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n \n"


@pytest.mark.parametrize(
    "patch",
    [
        EDIT.replace("-1,3 +1,3", "-1,7 +1,9"),
        EDIT.strip() + "\n",
        EDIT.replace("-b\n+B", "-B\n+b"),
        f"Here is the fix:\n```diff\n{EDIT}```\n",
        "".join(f"    {line}" for line in EDIT.splitlines(keepends=True)),
        EDIT.replace("\n", "\r\n"),
        EDIT + EDIT.replace("/f", "/node_modules/f"),
        EDIT.replace("-1,3 +1,3", "-1,2 +1,1"),
        EDIT * 2,
        f"```diff\n{EDIT.replace('-1,3 +1,3', '-1,2 +1,1')}```\nThat should do it.\n",
    ],
    ids=[
        *("miscounted", "stripped", "backwards", "in a reply", "indented", "CRLF"),
        *("a skipped file", "undercounted", "twice", "undercounted in a reply"),
    ],
)
def test_a_patch_whose_meaning_is_plain_applies(apply, patch):
    assert apply(patch, {"f": "a\nb\n\n"}) == {"f": b"a\nB\n\n"}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("a\r\nb\r\n\r\n", b"a\r\nB\r\n\r\n"), ("a\nb\r\n\r\n", b"a\nB\r\n\r\n")],
    ids=["CRLF", "mixed"],
)
def test_a_file_keeps_its_line_ends(apply, ending, old, new):
    assert apply(EDIT.replace("\n", ending), {"f": old}) == {"f": new}


def test_a_skipped_folder_is_listed_once_and_litter_not_at_all(tmp_path, sandbox):
    names = ("/node_modules/a", "/node_modules/b", "/.DS_Store")
    (patch := tmp_path / "a.patch").write_text("".join(EDIT.replace("/f", name) for name in names))
    assert apply_patch(patch, {}, sandbox, print, dropped := []) == {}
    assert dropped == ["node_modules/"]


def test_binary_entries_with_no_data_cost_the_rest_nothing(tmp_path, sandbox):
    files = {"f": "a\n", "changed.bin": "\0a", "gone é.bin": "\0b"}
    starting = read_tree(write_files(tmp_path / "start", files))
    commit_all(repository := write_files(tmp_path / "repo", files))
    (repository / "gone é.bin").unlink()
    commit_all(write_files(repository, {"f": "b\n", "changed.bin": "\0c", "in/new.bin": "\0d"}))
    diff = subprocess.check_output(["git", "-C", repository, "diff", "--no-renames", "HEAD~"])
    (patch := tmp_path / "a.patch").write_bytes(diff)
    changes = apply_patch(patch, starting, sandbox, lambda _: None, dropped := [])
    assert {path: new and new.read_text() for path, new in changes.items()} == {
        "f": "b\n",
        "gone é.bin": None,
    }
    assert dropped == ["changed.bin", "in/new.bin"]


@pytest.mark.parametrize(
    "entry",
    [
        "index 1111111..1111111 160000\n--- a/lib\n+++ b/lib\n@@ -1 +1 @@\n-{0}\n+{0}-dirty\n",
        "--- a/lib\n+++ b/lib\n@@ -1 +1 @@\n-{0}\n+{0}-dirty\n",
        "deleted file mode 160000\n--- a/lib\n+++ /dev/null\n@@ -1 +0,0 @@\n-{0}\n",
    ],
    ids=["moved", "dirty", "deleted"],
)
def test_a_submodule_costs_the_rest_nothing(apply, entry):
    entry = entry.format(f"Subproject commit {'1' * 40}")
    patch = f"{EDIT}diff --git a/lib b/lib\n{entry}"
    assert apply(patch, {"f": "a\nb\n\n"}) == {"f": b"a\nB\n\n"}


def test_a_new_file_keeps_the_lines_that_its_hunk_does_not_count(apply):
    patch = "--- /dev/null\n+++ b/new\n@@ -0,0 +1,2 @@\n+a\n+b\n+c\n"
    assert apply(patch, {"f": ""}) == {"new": b"a\nb\nc\n"}


@pytest.fixture
def printed(tmp_path):
    """What a shell line prints in old/, a repository. new/ is a copy with src/f changed."""
    files = {"f": LINES, "src/f": LINES}
    commit_all(write_files(tmp_path / "old", files))
    write_files(tmp_path / "new", {**files, "src/f": f"{LINES}more\n"})
    save = "save() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm x; }"

    def output(line):
        command = ["sh", "-c", f"{save}; {line}"]
        done = subprocess.run(command, cwd=tmp_path / "old", capture_output=True, check=False)
        return done.stdout

    return output


@pytest.mark.parametrize(
    "line",
    [
        "rm -rf .git; cd ..; git diff --no-index old new",
        "cd ../new; git diff --no-index ../old/src ./src",
        "cd ..; diff -ru old/./src new/./src",
        "cd ..; diff -ru old//src new//src",
        "cp src/f src/f.orig; echo more >> src/f; diff -u src/f.orig src/f",
        "echo more >> src/f; git diff --no-prefix | sed 's/^ line 17/ stale/'",
    ],
)
def test_the_file_that_a_patch_means_is_changed_and_not_its_namesake(apply, printed, line):
    assert apply(printed(line), {"f": LINES, "src/f": LINES}) == {
        "src/f": f"{LINES}more\n".encode()
    }


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cp f src/g; diff -u /dev/null src/g", {"src/g": LINES}),
        (
            "git mv src/f src/g; echo more >> src/g; git diff --no-prefix HEAD",
            {"src/f": None, "src/g": f"{LINES}more\n"},
        ),
        ("echo a > notes; save; rm notes f; save; git format-patch --stdout -2", {"f": None}),
        (
            "echo more >> f; save; git mv f g; save; git log -p --reverse -2",
            {"f": None, "g": f"{LINES}more\n"},
        ),
    ],
    ids=["new with no prefix", "moved with no prefix", "added and removed", "changed and moved"],
)
def test_files_end_where_their_author_left_them(apply, printed, line, expected):
    changes = apply(printed(line), {"f": LINES, "src/f": LINES})
    assert {path: new and new.decode() for path, new in changes.items()} == expected


@pytest.mark.parametrize("flags", ["-ru", "-ruN"])
def test_each_file_that_diff_gives_no_data_for_is_named(printed, tmp_path, sandbox, flags):
    write_files(tmp_path / "new", dict.fromkeys(["a.bin", "src/y.bin", "z.bin"], "\0"))
    patch, starting = tmp_path / "a.patch", read_tree(tmp_path / "old")
    patch.write_bytes(printed(f"cd ..; diff {flags} old new"))
    changes = apply_patch(patch, starting, sandbox, lambda _: None, dropped := [])
    assert list(changes) == ["src/f"]
    assert dropped == ["a.bin", "src/y.bin", "z.bin"]


def test_a_link_that_a_commit_makes_is_not_followed_for_the_next(tmp_path, sandbox):
    # Files are laid in no fixed order, so each of these is a chance to follow the link.
    names = [f"f{number}" for number in range(30)]
    outside = write_files(tmp_path / "outside", dict.fromkeys(names, "private"))
    for name in names:
        (outside / name).chmod(0o600)
    link = (
        "diff --git a/x b/x\nnew file mode 120000\n--- /dev/null\n+++ b/x\n"
        f"@@ -0,0 +1 @@\n+{outside}\n\\ No newline at end of file\n"
    )
    edits = "".join(EDIT.replace("/f", f"/{path}") for path in ("x", *(f"x/{n}" for n in names)))
    (patch := tmp_path / "a.patch").write_text(f"{link}commit {'0' * 40}\n{edits}")
    starting = read_tree(write_files(tmp_path / "start", {f"x/{n}": "a\nb\n\n" for n in names}))
    with pytest.raises(PatchFailed):
        apply_patch(patch, starting, sandbox, lambda _: None, exact=True)
    assert {file.stat().st_mode & 0o777 for file in outside.iterdir()} == {0o600}


def test_an_undercounted_hunk_keeps_its_lines_before_another_file(apply):
    new = "--- /dev/null\n+++ b/new\n@@ -0,0 +1,2 @@\n+a\n+b\n+c\n"
    patch = new + EDIT.partition("\n")[2]
    assert apply(patch, {"f": "a\nb\n\n"}) == {"new": b"a\nb\nc\n", "f": b"a\nB\n\n"}
