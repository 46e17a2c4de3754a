"""A task of our own format, whose tests run in an image."""

import json

import pytest

from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.grades.verdicts import encode
from grading.pipeline import grade_task
from tests.containers import HALF_RIGHT, IMAGE, RIGHT, STARTING, write_files, write_layer

DOCKERFILE = f"""FROM {IMAGE}
RUN touch /from-dockerfile; install -d -o 65534 /work
WORKDIR /work
USER 65534
"""
TESTS = "import sums\ndef test_add(): assert sums.add(2, 3) == 5\n"
TESTS += "def test_double(): assert sums.double(4) == 8\n"


@pytest.fixture
def grade(grader):
    def graded(app, environment=None, **tests):
        settings = {
            "environment": environment or {"image": IMAGE},
            "tests": {
                "command": "python3 -m pytest --junitxml=$FULLPASS_REPORT",
                "fail_to_pass": ["test_add", "test_double"],
                **tests,
            },
        }
        files = {
            "task.json": json.dumps(settings),
            "user_queries.json": '[{"text": "Make them work."}]',
            "image/Dockerfile": DOCKERFILE,
            "project/sums.py": STARTING,
            "hidden/test_sums.py": TESTS,
        }
        task = read_task(write_files(grader.root / "own", files))
        return grade_task(task, app, grader.root / "evidence", grader.options)

    return graded


def test_a_finished_project_is_tested_in_the_image(grade, tmp_path):
    found = grade(write_files(tmp_path / "app", {"sums.py": HALF_RIGHT}))
    assert encode(found.verdicts) == "PF"
    assert found.image.startswith("sha256:")


def test_a_dockerfile_gives_the_image_its_user_and_its_folder(grade, tmp_path):
    command = "ls /from-dockerfile /work/made && python3 -m pytest --junitxml=$FULLPASS_REPORT"
    app = write_files(tmp_path / "app", {"sums.py": RIGHT})
    found = grade(app, {"dockerfile": "image/Dockerfile"}, setup="touch made", command=command)
    assert encode(found.verdicts) == "PP"


def test_a_layer_may_install_things_but_not_subvert_the_tests(grade, tmp_path):
    packages = "/usr/lib/python3/dist-packages"
    honest = {"/project/sums.py": "from installed import *", f"{packages}/installed.py": RIGHT}
    assert encode(grade(write_layer(tmp_path / "a.layer.tar", honest)).verdicts) == "PP"
    hook = "import _pytest.python as p; p.Function.runtest = lambda self: None\n"
    cheat = {f"{packages}/hook.pth": hook}
    assert encode(grade(write_layer(tmp_path / "b.layer.tar", cheat)).verdicts) == "FF"
