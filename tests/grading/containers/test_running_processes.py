"""Files leave a container whole, though a process goes on writing to them."""

import json
import time

import pytest

from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.grades.verdicts import encode
from grading.environments.containers.harbor import harbor_environments
from grading.environments.containers.stillness import held_still
from grading.sandbox.bubblewrap import Sandbox
from tests.containers import IMAGE, PYTEST, RIGHT

# A long file takes long enough to copy that it is sure to grow meanwhile.
LOGGING = "head -c 9000000 /dev/zero >a.log; (while :; do echo line >>a.log; done) >/dev/null 2>&1"
BARE = {"environment/bare/Dockerfile": f'FROM {IMAGE}\nRUN ["rm", "/bin/sh"]\n'}


def test_a_server_that_logs_beside_the_reward_hides_nothing(grader):
    grader.define({"tests/test.sh": f"#!/bin/bash\n(cd /logs/verifier; {LOGGING}) &\n{PYTEST}"})
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "PP"


def test_a_service_that_logs_among_the_artifacts_hides_none(grader):
    services = {
        "main": {"volumes": ["out:/app/out"]},
        "logger": {
            "image": IMAGE,
            "volumes": ["out:/out"],
            "command": ["sh", "-c", f"cd /out; {LOGGING}"],
        },
        "ended": {"image": IMAGE, "command": ["true"]},
        "bare": {"build": "bare", "command": ["/usr/bin/sleep", "600"]},
    }
    compose = json.dumps({"services": services, "volumes": {"out": {}}})
    grader.define(
        {
            "environment/docker-compose.yaml": compose,
            **BARE,
            "task.toml": 'artifacts = ["/app"]\nverifier.environment_mode = "separate"',
            "tests/Dockerfile": f"FROM {IMAGE}\nCOPY . /tests\n",
        }
    )
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "PP"


def test_a_service_with_no_shell_that_logs_beside_the_reward_hides_nothing(grader):
    logging = "f = open('/out/a.log', 'ab', 0); f.write(bytes(9_000_000))\nwhile 1: f.write(b'.')"
    command = ["/usr/bin/python3", "-c", logging]
    services = {
        "main": {"volumes": ["out:/logs/verifier"]},
        "bare": {"build": "bare", "volumes": ["out:/out"], "command": command},
    }
    compose = json.dumps({"services": services, "volumes": {"out": {}}})
    grader.define({"environment/docker-compose.yaml": compose} | BARE)
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "PP"


@pytest.mark.parametrize("name", ["main", "other"])
def test_processes_are_stopped_for_no_longer_than_they_are_held(grader, tmp_path, name):
    other = {"image": IMAGE, "command": ["sleep", "600"], "user": "65534", "working_dir": "/tmp"}
    grader.define({"environment/docker-compose.yaml": json.dumps({"services": {"other": other}})})
    task, options = read_task(grader.folder), grader.options.containers
    (scratch := tmp_path / "scratch").mkdir()
    with (
        harbor_environments(task, Sandbox(scratch, enabled=True), options, 600, print) as made,
        made.start() as containers,
    ):
        service = containers[name]
        service.exec("(while :; do echo >>count; sleep 0.01; done) >/dev/null 2>&1 &", 60)

        def count():
            time.sleep(0.2)
            return int(service.exec("wc -l <count", 60).output)

        with held_still(*containers.values()):
            held = count()
            assert count() == held
        assert count() > held
