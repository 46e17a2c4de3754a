"""`benchmark convert` on made-up tasks in the layout of Terminal-Bench 1."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
import yaml
from django.core.management import call_command

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from tests.factories import write_files

CLIENT = {
    "build": {"dockerfile": "Dockerfile"},
    "image": "${T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME}",
    "container_name": "${T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME}",
    "command": ["sh", "-c", "sleep infinity"],
    "environment": ["TEST_DIR=${T_BENCH_TEST_DIR}"],
    "volumes": ["${T_BENCH_TASK_LOGS_PATH}:${T_BENCH_CONTAINER_LOGS_PATH}"],
}
TESTS = """from pathlib import Path
def test_exists(): assert Path("note").exists()
def test_says_hi(): assert Path("note").read_text() == "hi\\n"
"""
FILES = {
    "task.yaml": "instruction: Write a note.\ncategory: files\nmax_agent_timeout_sec: 90",
    "Dockerfile": "FROM debian\nWORKDIR /app\n",
    "run-tests.sh": f"set -e\n{sys.executable} -m pytest $TEST_DIR/test_note.py",
    "solution.sh": "echo hi > note",
    "tests/test_note.py": TESTS,
}


def compose(others=None, **changes):
    return yaml.safe_dump({"services": {"client": CLIENT | changes, **(others or {})}})


@pytest.fixture
def convert(tmp_path):
    def convert(changes=None):
        """Returns the converted task's folder. A file given as None is left out."""
        for name, given in {"note": changes or {}, "plain": {}}.items():
            files = {**FILES, "docker-compose.yaml": compose(), **given}
            kept = {path: text for path, text in files.items() if text is not None}
            write_files(tmp_path / "checkout/tasks" / name, kept)
        call_command("benchmark", "convert", tmp_path / "checkout", "--out", tmp_path / "out")
        return tmp_path / "out/note"

    return convert


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def environment_of(task):
    return tomllib.loads((task / "task.toml").read_text())["environment"]


def test_a_checkout_becomes_a_folder_of_harbor_tasks(convert, capsys):
    task, _ = read_benchmark(convert().parent).tasks
    assert task.id == "note"
    assert task.request == "Write a note."
    assert task.labels == {"category": "files"}
    assert task.harbor.agent.timeout_sec == 90
    assert files_in(task.folder / "environment") == {"Dockerfile"}
    assert "benchmark check" in capsys.readouterr().out


@pytest.mark.parametrize(("solved", "reward", "failures"), [(True, "1", 0), (False, "0", 2)])
def test_the_verifier_leaves_a_reward_and_a_report(convert, tmp_path, solved, reward, failures):
    task, logs = convert(), tmp_path / "logs"
    logs.mkdir()
    if solved:
        subprocess.run([task / "solution/solve.sh"], cwd=logs, check=True)
    script = (task / "tests/test.sh").read_text()
    script = script.replace("/tests/", f"{task}/tests/").replace("/logs/verifier", str(logs))
    variables = {"PATH": os.defpath, "TEST_DIR": task / "tests"}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    subprocess.run(["bash", "-c", script], cwd=logs, env=variables, check=True)
    assert (logs / "reward.txt").read_text().strip() == reward
    assert (logs / "junit.xml").read_text().count("<testcase ") == 2
    assert (logs / "junit.xml").read_text().count("<failure ") == failures


@pytest.mark.parametrize(
    "line",
    [
        "COPY tests/data.csv /app",
        "add --chown=1 \\\n ./tests/*.csv .",
        'COPY ["/tests/data.csv", "."]',
    ],
)
def test_the_image_gets_only_the_test_files_that_it_names(convert, line):
    task = convert({"Dockerfile": f"FROM debian\n{line}\nCOPY . /app", "tests/data.csv": "1"})
    assert files_in(task / "environment") == {"Dockerfile", "tests/data.csv"}


def test_what_task_toml_can_say_needs_no_compose_file(convert):
    file = compose(
        build={"context": "client"},
        working_dir="/work",
        environment=["MODE=a=b", "HOME"],
        deploy={"resources": {"limits": {"memory": "4.0G"}}},
        ports=["80:80"],
    )
    changes = {"Dockerfile": None, "client/Dockerfile": "FROM debian", "client/data": "1"}
    task = convert({**changes, "docker-compose.yaml": file})
    assert files_in(task / "environment") == {"Dockerfile", "data"}
    assert environment_of(task) == {
        "env": {"MODE": "a=b", "TEST_DIR": "/tests"},
        "workdir": "/work",
        "memory_mb": 4096,
    }


def test_services_and_their_shared_volumes_are_kept(convert):
    api = {"build": "api", "image": "${T_BENCH_TASK_DOCKER_NAME_PREFIX}__api", "ports": ["80:80"]}
    file = compose({"api": api}, depends_on=["api"], volumes=[*CLIENT["volumes"], "shared:/app"])
    task = convert({"docker-compose.yaml": file, "api/Dockerfile": "FROM debian"})
    assert yaml.safe_load((task / "environment/docker-compose.yaml").read_text())["services"] == {
        "main": {"depends_on": ["api"], "volumes": ["shared:/app"]},
        "api": {"build": "api"},
    }
    assert (task / "environment/api/Dockerfile").is_file()


def test_typed_commands_become_a_script(convert):
    task = convert({"solution.sh": None, "solution.yaml": "- command: cd /\n- command: ls"})
    assert (task / "solution/solve.sh").read_text() == "#!/bin/bash\ncd /\nls\n"


def test_bare_keystrokes_make_no_solution(convert):
    typed = "- command: C-c\n  append_enter: false"
    assert not (convert({"solution.sh": None, "solution.yaml": typed}) / "solution").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task.yaml": "instruction: Fix it.\nparser_name: swebench"}, '"swebench"'),
        ({"task.yaml": "instruction: ["}, "not valid YAML"),
        ({"run-tests.sh": None}, "run-tests.sh"),
        ({"Dockerfile": None}, "Dockerfile"),
        ({"docker-compose.yaml": compose(build="../plain")}, "outside the task's folder"),
        ({"docker-compose.yaml": compose(user="${T_BENCH_USER}")}, "needs a variable"),
    ],
)
def test_a_task_that_cannot_be_converted_is_left_out_with_the_cause(convert, changes, cause):
    task = convert(changes)
    assert not task.exists()
    assert cause in json.loads((task.parent / "conversion.json").read_text())["left_out"]["note"]
