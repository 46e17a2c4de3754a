"""Fetch the tasks' commits, with no history, into one repository for each project."""

import os
import subprocess
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from authoring.convert.converter import LeftOut
from authoring.convert.swe_bench.instances import Instance
from fullpass_formats.benchmarks.task_files import git_command


class Repositories:
    def __init__(self, folder: Path, clones: Path | None, wanted: Sequence[Instance]) -> None:
        self._folder, self._clones, self._wanted = folder, clones, wanted
        self._fetched: set[str] = set()
        self._lock = threading.Lock()

    def holding(self, instance: Instance) -> Path:
        """The repository that has the instance's commit."""
        path = self._folder / f"{instance.repo.replace('/', '__')}.git"
        with self._lock:
            if instance.repo not in self._fetched:
                self._fetched.add(instance.repo)
                subprocess.run(["git", "init", "-q", "--bare", "--template=", path], check=True)
                # A fetch that was killed leaves this, and git would then refuse every other.
                (path / "shallow.lock").unlink(missing_ok=True)
                # One fetch sends each file once, however many of the commits have it.
                commits = {each.base_commit for each in self._wanted if each.repo == instance.repo}
                self._fetch(path, instance.repo, commits)
            if failure := self._fetch(path, instance.repo, [instance.base_commit]):
                raise LeftOut(f"Its commit could not be fetched from {instance.repo}.", failure)
        return path

    def _fetch(self, path: Path, repo: str, commits: Iterable[str]) -> str:
        """What git said, if it failed."""
        listing = git_command(path, "for-each-ref", "--format=%(objectname)")
        if not (missing := set(commits) - set(subprocess.check_output(listing, text=True).split())):
            return ""
        references = [f"{commit}:refs/tasks/{commit}" for commit in sorted(missing)]
        flags = ("--quiet", "--depth=1", "--no-tags", "--keep", "--no-auto-gc")
        result = subprocess.run(
            git_command(path, "fetch", *flags, self._origin(repo), *references),
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        return (result.stderr or "git failed.") if result.returncode else ""

    def _origin(self, repo: str) -> str:
        if self._clones is None:
            return f"https://github.com/{repo}.git"
        names = (repo.replace("/", "__"), repo, repo.partition("/")[2])
        for clone in (self._clones / f"{name}{end}" for name in names for end in ("", ".git")):
            if (clone / ".git").exists() or (clone / "HEAD").exists():
                return str(clone.resolve())
        raise LeftOut(f"The folder of repositories has no clone named {names[0]} or {names[2]}.")
