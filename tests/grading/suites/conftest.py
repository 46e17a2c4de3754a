"""A small Python project with hidden pytest tests."""

import json
import textwrap

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_task
from fullpass_formats.grades.verdicts import encode
from grading.options import GradingOptions
from grading.pipeline import grade_task
from tests.factories import write_files
from tests.suite_runs import STARTING

TESTS = """\
import cart


def test_total():
    assert cart.total([1, 2]) == 3


def test_empty():
    assert cart.total([]) is None


def test_count():
    assert cart.count([1, 2]) == 2
"""
SOLVED = STARTING.replace("return 0", "return sum(prices) if prices else None")


class Cart:
    """Its criteria are test_total, test_empty, and that test_count still passes."""

    starting, solved = STARTING, SOLVED

    def __init__(self, root, cache):
        self.root, self.cache = root, cache
        self.folder, self.evidence = root / "cases/cart", root / "evidence"
        self.environment = {"python": "3.11", "pip": ["pytest==8.3.4"]}
        self.tests = {
            "command": "python -m pytest --junitxml=$FULLPASS_REPORT",
            "fail_to_pass": ["test_total", "test_empty"],
            "pass_to_pass": ["test_count"],
        }
        self.write(
            {
                "project/cart.py": STARTING,
                "hidden/test_cart.py": TESTS,
                "solution/cart.py": SOLVED,
                "user_queries.json": json.dumps([{"text": "Make total add up."}]),
            }
        )
        self._submissions = 0

    def write(self, files):
        write_files(self.folder, files)

    def task(self, **settings):
        settings = {"environment": self.environment, "tests": self.tests, **settings}
        self.write({"task.json": json.dumps(settings)})
        return read_task(self.folder, allow_unmeasured=True)

    def options(self, **options):
        return GradingOptions(**{"build_cache": str(self.cache), "npm_registry": "", **options})

    def grade(self, submission, task=None, **options):
        """`submission` is a patch, or the files that differ from the starting project."""
        self._submissions += 1
        app = self.root / f"submission-{self._submissions}"
        if isinstance(submission, str):
            app.write_text(submission)
        else:
            write_files(app, {"cart.py": STARTING, **submission})
        return grade_task(task or self.task(), app, self.evidence, self.options(**options))

    def letters(self, submission, **options):
        return encode(self.grade(submission, **options).verdicts)

    def with_code(self, code, source=STARTING):
        return {"cart.py": source + textwrap.dedent(code)}

    def read(self, observation):
        return (self.evidence / f"{observation}.txt").read_text()


@pytest.fixture(scope="session")
def environment_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache") / "builds"


@pytest.fixture
def cart(tmp_path, environment_cache):
    return Cart(tmp_path, environment_cache)
