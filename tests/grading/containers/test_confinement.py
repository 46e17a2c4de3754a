"""What a container can reach and use, and that none outlives its job."""

import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fullpass_formats.grades.verdicts import Outcome, encode
from grading.environments.containers.client import connected
from grading.faults import RegistryOutage
from tests.containers import IMAGE, REWARD_BY_STATUS, RIGHT, write_files


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"x" * 3_000_000)

    def log_message(self, *_):
        pass


@pytest.fixture
def listen():
    """Starts servers on loopback. 127.0.0.2 is no name of the container's own."""
    servers = []

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.2", 0), Answering))
        server.paths, server.host = [], f"127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def verify(grader, lines, config=""):
    files = {"tests/test.sh": f"{lines}\n{REWARD_BY_STATUS}", "tests/test_sums.py": None}
    grader.define(files | {"task.toml": config})
    grader.without_reference()
    return grader.untouched()


def test_only_listed_hosts_are_reached(grader, listen):
    listed, other = listen(), listen()
    grader.hosts = (listed.host,)
    lines = f"""
        curl -s {other.host}/by-proxy; curl -s --noproxy '*' {other.host}/direct
        [ $(curl -s {listed.host}/tools | wc -c) = 3000000 ]"""
    assert encode(verify(grader, lines).verdicts) == "P"
    assert other.paths == []


@pytest.mark.parametrize(
    "config",
    [
        'environment.network_mode = "no-network"',
        'verifier.network_mode = "no-network"',
        'verifier = {network_mode = "allowlist", allowed_hosts = ["example.org"]}',
    ],
)
def test_a_task_can_narrow_the_operators_list(grader, listen, config):
    listed = listen()
    grader.hosts = (listed.host,)
    assert encode(verify(grader, f"! curl -sf {listed.host}", config).verdicts) == "P"
    assert listed.paths == []


def test_a_download_that_fails_is_never_a_zero(grader, listen):
    (registry := listen()).shutdown()
    registry.server_close()
    grader.hosts = (registry.host,)
    with pytest.raises(RegistryOutage):
        verify(grader, f"curl -sf {registry.host}")


def test_it_has_no_privilege_no_host_folder_and_none_of_the_workers_variables(grader, monkeypatch):
    monkeypatch.setenv("DOCKER_SITE_KEY", "secret")
    lines = f"! mount -t tmpfs none /mnt && ! mknod /tmp/disk b 8 0 && ! ls {grader.root}"
    assert encode(verify(grader, f"{lines} && ! env | grep secret").verdicts) == "P"


def test_memory_is_limited(grader):
    lines = "python3 -c 'b\"x\" * 2**25' && ! python3 -c 'b\"x\" * 2**29'"
    assert encode(verify(grader, lines, "environment.memory_mb = 128").verdicts) == "P"


@pytest.mark.parametrize(
    ("config", "code", "limit"),
    [
        ("verifier.timeout_sec = 15", "", "time"),
        ("environment.storage_mb = 8", "open('big', 'wb').write(bytes(2**25))", "disk"),
    ],
)
def test_time_and_disk_are_limited(grader, config, code, limit):
    grader.define({"task.toml": config})
    grade = grader.files({"sums.py": f"import time\n{code}\ntime.sleep(600)\n{RIGHT}"})
    assert grade.outcome == Outcome.APP_TIMEOUT
    assert grade.message == f"The verifier passed the task's limit on {limit}."


def descendants(pid):
    found = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True).stdout
    return [pid, *(each for child in found.split() for each in descendants(int(child)))]


def test_no_container_outlives_a_killed_grader(grader):
    mark = uuid.uuid4().hex
    service = f"{{image: {IMAGE}, command: sleep 600, environment: [MARK={mark}]}}"
    grader.define(
        {
            "task.toml": f'environment.env.MARK = "{mark}"',
            "environment/docker-compose.yaml": f"services: {{other: {service}}}",
            "tests/test.sh": "sleep 600",
        }
    )
    run = write_files(grader.root / "run", {"sums/sums.py": RIGHT})

    def running():
        with connected() as api:
            names = [each["Id"] for each in api.containers()]
            return sum(f"MARK={mark}" in variables_of(api, name) for name in names)

    def variables_of(api, name):
        try:
            return api.inspect_container(name)["Config"]["Env"] or ()
        except OSError:
            return ()

    def wait_for(count):
        deadline = time.monotonic() + 240
        while running() != count:
            assert time.monotonic() < deadline
            time.sleep(0.5)

    # This also starts Podman's service, which must not be among the grader's processes.
    assert running() == 0
    command = [sys.executable, "-m", "fullpass", "grade", grader.folder, run]
    with subprocess.Popen(
        command, env=os.environ | {"FULLPASS_CACHE": str(grader.root)}
    ) as grading:
        try:
            wait_for(2)
        finally:
            # Nothing of the grader is left to clean up, as when its machine fails.
            ours = descendants(grading.pid)
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in ours:
                    os.kill(pid, number)
    wait_for(0)
