"""A benchmark of two tasks with their own pytest tests, and patches for it."""

import json
import shutil
import subprocess

from tests.factories import SECRET, write_files

TASKS = ("cart-1", "cart-2")
SOLUTION_MARKER = "SOLUTION-MARKER"
STARTING = "def total(prices):\n    return 0\n\n\ndef count(prices):\n    return len(prices)\n"
_HIDDEN_TESTS = f"""\
from cart import count, total


def test_total_{SECRET.replace("-", "_")}():
    print("{SECRET}")
    assert total([1, 2]) == 3, "{SECRET}"


def test_count():
    assert count([1, 2]) == 2
"""


def patch(line):
    """A diff that puts this line in the place of `total`'s body."""
    return (
        "diff --git a/cart.py b/cart.py\n--- a/cart.py\n+++ b/cart.py\n@@ -1,4 +1,4 @@\n"
        f" def total(prices):\n-    return 0\n+    {line}\n \n \n"
    )


RIGHT, WRONG = patch("return sum(prices)"), patch("return max(prices)")
# A change that is dropped.
SNAPSHOT = "--- /dev/null\n+++ b/mine.snap\n@@ -0,0 +1 @@\n+3\n"


def predictions(*patches):
    entries = zip(TASKS, patches, strict=True)
    return "\n".join(json.dumps({"instance_id": id, "model_patch": diff}) for id, diff in entries)


def benchmark_folder(folder, public=False):
    settings = {
        "environment": {"python": "3.11", "pip": ["pytest==8.3.4"]},
        "tests": {
            "command": "python -m pytest test_hidden_cart.py --junitxml=$FULLPASS_REPORT",
            "fail_to_pass": [f"test_total_{SECRET.replace('-', '_')}"],
            "pass_to_pass": ["test_count"],
        },
    }
    files = {"benchmark.toml": f'name = "Cart"\ncriteria = "{"public" if public else "hidden"}"'}
    for task in TASKS:
        files |= {
            f"cases/{task}/project/cart.py": STARTING,
            f"cases/{task}/project/notes.txt": "Prices are in pence.\n",
            f"cases/{task}/user_queries.json": json.dumps([{"text": "Make total add up."}]),
            f"cases/{task}/hidden/test_hidden_cart.py": _HIDDEN_TESTS,
            f"cases/{task}/solution.patch": patch(f"return sum(prices)  # {SOLUTION_MARKER}"),
            f"cases/{task}/task.json": json.dumps(settings),
        }
    return write_files(folder, files)


def commit_all(repository):
    """Commit what is in the folder, and return the commit's id."""
    git = ["git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "--allow-empty", "-qm", "A change"]):
        subprocess.run([*git, *step], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def repository_benchmark(folder, public=False):
    """The same tasks, each starting from a commit. The last commit holds the solution."""
    repository = benchmark_folder(folder, public) / "repository"
    for task in TASKS:
        case = folder / "cases" / task
        shutil.rmtree(case / "project")
        write_files(repository, {"cart.py": STARTING, "docs/notes.txt": f"For {task}.\n"})
        place = {"path": "../../repository", "commit": commit_all(repository)}
        settings = json.loads((case / "task.json").read_text())
        (case / "task.json").write_text(json.dumps({"repository": place, **settings}))
    commit_all(write_files(repository, {"cart.py": f"# {SOLUTION_MARKER}\n"}))
    return folder
