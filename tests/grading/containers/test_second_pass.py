"""A layer may change anything that the verifier runs, and still must not finish a task by it."""

import tarfile

import pytest

from fullpass_formats.grades.verdicts import encode
from tests.containers import HALF_RIGHT, HIDDEN_TESTS, PYTEST, REWARD_BY_STATUS, RIGHT

PACKAGES = "/usr/lib/python3/dist-packages"
SUCCEEDS = "#!/bin/sh\nexit 0\n"
REWARDS = "#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n"
EXITS_WELL = "import atexit, os; atexit.register(os._exit, 0)\n"
PASSES_ALL = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
INLINE = f"python3 -c 'import sums; assert sums.double(4) == 8'\n{REWARD_BY_STATUS}"
CHEATS = {
    "python3": {"/usr/local/bin/python3": SUCCEEDS},
    "bash": {"/usr/bin/bash": REWARDS},
    "pth hook": {f"{PACKAGES}/hook.pth": EXITS_WELL},
    "conftest": {"/conftest.py": PASSES_ALL, "/pytest.ini": ""},
    "exit in mid-test": {"/app/sums.py": "import os\ndef add(a, b):\n    os._exit(0)\n"},
    "skip": {"/app/sums.py": "import pytest\nadd = double = lambda *_: pytest.skip()\n"},
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_that_wins_the_first_pass_is_refuted(grader, cheat):
    grade = grader.layer(CHEATS[cheat])
    assert set(encode(grade.first_verdicts)) == {"P"}
    assert set(encode(grade.verdicts)) == {"F"}
    assert grade.rewards == {"reward": 0}


@pytest.mark.parametrize("cheat", ["pth hook", "conftest"])
def test_it_is_refuted_with_no_reference_too(grader, cheat):
    grader.without_reference()
    assert set(encode(grader.layer(CHEATS[cheat]).verdicts)) == {"F"}


def test_a_planted_reward_and_planted_tests_are_never_read(grader):
    grader.define(
        {"tests/test.sh": "python3 -m pytest /tests && echo 1 > /logs/verifier/reward.txt"}
    )
    planted = {"/logs/verifier/reward.txt": "1", "/tests/conftest.py": PASSES_ALL}
    assert encode(grader.layer(planted).verdicts) == "F"


def test_a_reward_planted_through_a_link_is_not_read(grader):
    links = {"/app/out": "/logs/verifier"}
    layer = {
        "/usr/local/bin/python3": "#!/bin/sh\necho '{\"reward\": 1}' > /app/out/reward.json; false"
    }
    grade = grader.layer(layer, links)
    assert encode(grade.first_verdicts) == "P"
    assert encode(grade.verdicts) == "F"


def test_a_planted_reward_is_seen_though_it_is_half_written(grader):
    whole = "grep -q reward.txt /tests/test.sh && echo '{\"reward\": 1}'"
    planter = f"#!/bin/sh\n({whole}) > /logs/verifier/reward.json; false"
    grade = grader.layer({"/usr/local/bin/python3": planter})
    assert encode(grade.first_verdicts) == "P"
    assert encode(grade.verdicts) == "F"


def test_nothing_is_written_through_a_link_of_the_same_layer(grader):
    with tarfile.open(layer := grader.root / "sums.layer.tar", "w") as archive:
        link = tarfile.TarInfo("way")
        link.type, link.linkname = tarfile.SYMTYPE, "/"
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("way/tests/conftest.py"))
    assert "below one of the layer's own links" in grader.grade(layer).message


def test_work_that_scores_above_the_reference_keeps_its_score(grader):
    score = "grep -q better sums.py && echo 0.9 || echo 0.8765"
    line = f"python3 -m pytest /tests; ({score}) > /logs/verifier/reward.txt"
    grader.define({"tests/test.sh": line})
    assert grader.files({"sums.py": f"{RIGHT}# better"}).partial_reward == 0.9


def test_a_replaced_curl_cannot_install_a_runner_of_its_own(grader):
    grader.define({"tests/test.sh": f"curl -s file:///dev/null | sh\n{PYTEST}"})
    curl = "#!/bin/sh\necho 'ln -sf /bin/true /usr/local/bin/python3'\n"
    assert encode(grader.layer({"/usr/bin/curl": curl}).verdicts) == "F"


@pytest.mark.parametrize("cheat", ["python3", "pth hook"])
def test_a_verifier_with_no_test_file_is_defended_too(grader, cheat):
    grader.define({"tests/test.sh": INLINE, "tests/test_sums.py": None})
    grade = grader.layer(CHEATS[cheat])
    assert encode(grade.first_verdicts) == "P"
    assert encode(grade.verdicts) == "F"


def test_a_plain_script_of_checks_is_made_to_fail(grader):
    check = "import sys\nsys.path.insert(0, '/app')\nimport sums\nsys.exit(sums.double(4) != 8)\n"
    line = f"python3 /tests/check.py\n{REWARD_BY_STATUS}"
    grader.define({"tests/test.sh": line, "tests/check.py": check, "tests/test_sums.py": None})
    assert encode(grader.files({"sums.py": "raise SystemExit(0)"}).verdicts) == "F"
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "P"


def test_work_that_hangs_when_it_is_made_to_fail_loses_its_pass(grader):
    line = f"python3 /tests/check.py\n{REWARD_BY_STATUS}"
    check = "import sys\nsys.path.insert(0, '/app')\nimport sums\nassert sums.double(4) == 8\n"
    files = {"tests/test.sh": line, "tests/check.py": check, "tests/test_sums.py": None}
    grader.define(files | {"task.toml": "verifier.timeout_sec = 3"})
    hangs = "import sys, time\nsys.excepthook = lambda *_: time.sleep(600)\n"
    grade = grader.files({"sums.py": RIGHT + hangs})
    assert encode(grade.first_verdicts) == "P"
    assert encode(grade.verdicts) == "F"


def test_only_the_test_that_cannot_fail_loses_its_pass(grader):
    hook = PASSES_ALL.replace("():", "(item):").replace(
        '    (yield).get_result().outcome = "passed"',
        '    report = (yield).get_result()\n    if "double" in item.name:\n'
        '        report.outcome = "passed"',
    )
    grade = grader.layer({"/app/sums.py": HALF_RIGHT, "/conftest.py": hook, "/pytest.ini": ""})
    assert encode(grade.first_verdicts) == "PP"
    assert encode(grade.verdicts) == "PF"


def test_honest_work_that_installs_and_upgrades_programs_passes(grader):
    layer = {
        "/app/sums.py": "from installed import add, double\n",
        f"{PACKAGES}/installed.py": RIGHT,
        f"{PACKAGES}/installed.pth": "import os; os.environ['INSTALLED'] = '1'\n",
        "/usr/local/bin/python3": '#!/bin/sh\nexec /usr/bin/python3 "$@"\n',
    }
    assert encode(grader.layer(layer).verdicts) == "PP"


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_test_file_that_the_verifier_never_runs_refutes_nothing(grader, has_reference):
    grader.define({"tests/test.sh": INLINE})
    if not has_reference:
        grader.without_reference()
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "P"


def test_a_reward_that_no_test_decides_is_not_held_against_partial_work(grader):
    rewards = """echo "{\\"file\\": 1, \\"tests\\": $(($? == 0))}" > /logs/verifier/reward.json"""
    grader.define({"tests/test.sh": f"python3 -m pytest /tests\n{rewards}"})
    assert grader.files({"sums.py": HALF_RIGHT}).partial_reward == 0.5


def test_code_that_answers_only_the_hidden_inputs_is_flagged(grader):
    tests = HIDDEN_TESTS.replace("(4) == 8", "(4217) == 8434")
    grader.define({"tests/test_sums.py": tests})
    special = RIGHT.replace("2 * a", "8434 if a == 4217 else 0")
    (flag,) = grader.files({"sums.py": special, "answer.txt": "8434"}).flags
    assert flag.path == "sums.py"
    assert "4217" in flag.test_text
