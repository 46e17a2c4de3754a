import itertools
from pathlib import Path

import pytest

from fullpass_formats.benchmarks.task_folder import read_task
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.settings.containers import ContainerOptions
from tests.containers import write_files, write_layer, write_task


class Grader:
    """Grades submissions to one Harbor task, which a test may first `define` otherwise."""

    def __init__(self, root):
        self.root, self._numbers = root, itertools.count()
        self.hosts = ()
        self.folder = write_task(root / "sums")

    def define(self, files):
        for path in (path for path, text in files.items() if text is None):
            (self.folder / path).unlink()
        write_files(self.folder, files)

    def without_reference(self):
        (self.folder / "solution/solve.sh").unlink()
        (self.folder / "solution").rmdir()

    @property
    def options(self):
        containers = ContainerOptions(self.hosts, records=str(self.root / "cache/images"))
        return GradingOptions(build_cache=str(self.root / "cache/builds"), containers=containers)

    def grade(self, app, **callbacks):
        self.evidence = self.root / f"evidence-{next(self._numbers)}"
        return grade_task(read_task(self.folder), app, self.evidence, self.options, **callbacks)

    def untouched(self):
        return self.grade(self.folder / "project")

    def reference(self):
        return self.grade(self.folder / "solution")

    def files(self, files):
        return self.grade(write_files(self.root / f"app-{next(self._numbers)}", files))

    def layer(self, files, links=()):
        return self.grade(write_layer(self.root / "sums.layer.tar.gz", files, links))

    def read(self, observation):
        return Path(self.evidence, f"{observation}.txt").read_text()


@pytest.fixture
def grader(tmp_path):
    return Grader(tmp_path)
