"""Files leave a container whole, though a process goes on writing to them."""

import json
import time

from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.grades.verdicts import encode
from grading.environments.containers.harbor import harbor_environments
from grading.environments.containers.stillness import held_still
from grading.sandbox.bubblewrap import Sandbox
from tests.containers import IMAGE, PYTEST, RIGHT

# A long file takes long enough to copy that it is sure to grow meanwhile.
LOGGING = "head -c 9000000 /dev/zero >a.log; (while :; do echo line >>a.log; done) >/dev/null 2>&1"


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
            "environment/bare/Dockerfile": f'FROM {IMAGE}\nRUN ["rm", "/bin/sh"]\n',
            "task.toml": 'artifacts = ["/app"]\nverifier.environment_mode = "separate"',
            "tests/Dockerfile": f"FROM {IMAGE}\nCOPY . /tests\n",
        }
    )
    assert encode(grader.files({"sums.py": RIGHT}).verdicts) == "PP"


def test_processes_are_stopped_for_no_longer_than_they_are_held(grader, tmp_path):
    task, options = read_task(grader.folder), grader.options.containers
    (scratch := tmp_path / "scratch").mkdir()
    with (
        harbor_environments(task, Sandbox(scratch, enabled=True), options, 600, print) as made,
        made.start() as containers,
    ):
        main = containers["main"]
        main.exec("(while :; do echo >>count; sleep 0.01; done) >/dev/null 2>&1 &", 60)

        def count():
            time.sleep(0.2)
            return int(main.exec("wc -l <count", 60).output)

        with held_still(main):
            held = count()
            assert count() == held
        assert count() > held
