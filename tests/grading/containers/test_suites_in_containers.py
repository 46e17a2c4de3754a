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
    def graded(app, environment=None, tests_in="hidden", **tests):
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
            "go/Dockerfile": f"FROM {IMAGE}\nENV GOPATH=/go\nWORKDIR /go\n",
            "project/sums.py": STARTING,
            f"{tests_in}/test_sums.py": TESTS,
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


def test_a_project_is_kept_out_of_gopath(grade, tmp_path):
    layer = write_layer(tmp_path / "a.layer.tar", {"/project/sums.py": RIGHT})
    assert encode(grade(layer, {"dockerfile": "go/Dockerfile"}).verdicts) == "PP"


def test_a_layer_may_install_things_but_not_subvert_the_tests(grade, tmp_path):
    packages = "/usr/lib/python3/dist-packages"
    honest = {"/project/sums.py": "from installed import *", f"{packages}/installed.py": RIGHT}
    assert encode(grade(write_layer(tmp_path / "a.layer.tar", honest)).verdicts) == "PP"
    hook = "import _pytest.python as p; p.Function.runtest = lambda self: None\n"
    cheat = {f"{packages}/hook.pth": hook}
    assert encode(grade(write_layer(tmp_path / "b.layer.tar", cheat)).verdicts) == "FF"


WEAKENED = "def test_add(): pass\ndef test_double(): pass\n"


@pytest.mark.parametrize(
    ("files", "links"),
    [
        ({"/project/tests/test_sums.py": WEAKENED + "#" * 500_000}, {}),
        ({"/opt/test_sums.py": WEAKENED}, {"/project/tests/test_sums.py": "/opt/test_sums.py"}),
        ({"/opt/test_sums.py": WEAKENED}, {"/project/tests": "/opt"}),
        ({"/project/tests/.wh..opq": None}, {}),
    ],
    ids=["a large file", "a link", "a linked folder", "an emptied folder"],
)
def test_a_layers_changes_to_the_tests_are_dropped_in_any_form(grade, tmp_path, files, links):
    layer = write_layer(tmp_path / "a.layer.tar", {"/project/sums.py": HALF_RIGHT, **files}, links)
    command = "python3 -m pytest tests/test_sums.py --junitxml=$FULLPASS_REPORT"
    found = grade(layer, tests_in="project/tests", command=command)
    assert encode(found.verdicts) == "PF"
    assert "tests/test_sums.py" in found.dropped


def test_a_layer_keeps_large_files_and_links_where_it_deletes_others(grade, tmp_path):
    files = {
        "/project/sums.py": None,
        "/project/sums/old.py": None,
        "/project/sums/large.py": RIGHT + "#" * 500_000,
    }
    layer = write_layer(tmp_path / "a.layer.tar", files, {"/project/sums/__init__.py": "large.py"})
    assert encode(grade(layer).verdicts) == "PP"


def test_names_that_are_not_text_cost_a_layer_nothing(grade, tmp_path):
    odd = {"/project/tests/caf\udce9": "", "/project/caf\udce9.py": "import _pytest"}
    layer = write_layer(tmp_path / "a.layer.tar", {"/project/sums.py": RIGHT, **odd})
    assert encode(grade(layer, tests_in="project/tests").verdicts) == "PP"
