"""Harbor tasks, layers and grades, for tests of the site that need no container engine."""

import gzip
import io
import os
import stat
import tarfile

from fullpass_formats.files.archive_entries import zstd
from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from fullpass_formats.grades.verdicts import decode
from tests.factories import SECRET, write_files

TASKS = ("one", "two", "three")
IMAGE = "sha256:" + "ab" * 32
COMPRESSORS = {"": bytes, ".gz": gzip.compress, ".zst": zstd.compress}
_CONFIG = f"""\
[metadata]
category = "files"
verification_explanation = "{SECRET}"

[verifier]
timeout_sec = 60
env = {{ EXPECTED = "{SECRET}" }}

[solution]
env = {{ ANSWER = "SOLUTION-MARKER" }}
"""


def benchmark_folder(folder, tasks=TASKS):
    for task in tasks:
        files = {
            "task.toml": _CONFIG,
            "instruction.md": "Write hello.txt.",
            "README.md": f"The tests look for {SECRET}.",
            "environment/Dockerfile": "FROM scratch\nCOPY . /app\n",
            "environment/repo/.git/HEAD": "ref: refs/heads/main\n",
            "environment/node_modules/left.js": "kept",
            "environment/unready.sh": "#!/bin/sh\n",
            "environment/key": "private",
            "tests/test.sh": f"#!/bin/sh\necho {SECRET}\n",
            "tests/probe": "a program",
            "solution/solve.sh": "echo SOLUTION-MARKER\n",
        }
        top = write_files(folder / task, files)
        (top / "environment/repo/.git/refs").mkdir()
        (top / "environment/python").symlink_to("/usr/bin/python3")
        (top / "environment/key").chmod(0o600)
        (top / "tests/probe").chmod(0o755)
    return folder


def snapshot(folder):
    """Each path's mode and its content or target."""
    found = {}
    for above, folders, files in os.walk(folder):
        for place in (folder / above / name for name in (*folders, *files)):
            held = (
                place.readlink() if place.is_symlink() else place.is_file() and place.read_bytes()
            )
            found[str(place.relative_to(folder))] = stat.filemode(place.lstat().st_mode), held
    return found


def layer(files=None, ending=""):
    """A value is a file's bytes, or the fields of any other entry."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, value in ({"app/hello.txt": b"hello"} if files is None else files).items():
            header, data = tarfile.TarInfo(name), value if isinstance(value, bytes) else b""
            for field, setting in (value if isinstance(value, dict) else {}).items():
                setattr(header, field, setting)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return COMPRESSORS[ending](content.getvalue())


def grade(task_id, evidence, letters, image=IMAGE, **fields):
    """As a verifier script's grade has it: one criterion for each test that it reported."""
    criteria = [
        CriterionGrade(text=f"test_{number}_{SECRET}", first=Finding(verdict=v, source="check"))
        for number, v in enumerate(decode(letters), 1)
    ]
    (evidence / "diff").write_text("--- /dev/null\n+++ b/app/hello.txt\n@@ -0,0 +1 @@\n+hello\n")
    diff = Observation(id="diff", kind="diff", file="diff", caption="Diff", safe_for_submitter=True)
    return TaskGrade(
        task_id=task_id,
        outcome="graded",
        criteria=criteria,
        observations=[diff],
        image=image,
        **fields,
    )
