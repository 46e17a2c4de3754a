"""A folder of Harbor tasks is read as it is, and what cannot be run is refused by name."""

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.compose_files import read_services
from fullpass_formats.problems import InvalidInput
from tests.factories import write_files

TASK = {
    "task.toml": 'version = "1.0"\n',
    "instruction.md": "Do it.\n",
    "environment/Dockerfile": "FROM debian\n",
    "tests/test.sh": "true\n",
}
COMPOSE = "environment/docker-compose.yaml"


def read(folder, files):
    write_files(folder / "one", TASK | files)
    return read_benchmark(folder).tasks[0]


def test_the_folders_name_is_the_id_and_older_keys_are_read(tmp_path):
    config = '[metadata]\ndifficulty = "hard"\n[environment]\nmemory = "2G"\nallow_internet = false'
    task = read(tmp_path, {"task.toml": config})
    assert task.id == "one"
    assert task.request == "Do it."
    assert task.labels == {"difficulty": "hard"}
    assert task.harbor.environment.memory_mb == 2048
    assert task.harbor.environment.network_mode == "no-network"


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"task.toml": "environment.gpus = 1"}, "GPU"),
        ({"task.toml": 'environment.os = "windows"'}, "Windows"),
        ({"task.toml": 'verifier.env.KEY = "${OPENAI_API_KEY}"'}, "OPENAI_API_KEY"),
        ({"task.toml": '[[steps]]\nname = "first"'}, "steps/first/instruction.md"),
        ({COMPOSE: "services: {main: {privileged: true}}"}, "privileged"),
        ({COMPOSE: "services: {main: {network_mode: host}}"}, "host's network"),
        ({COMPOSE: "services: {main: {volumes: ['/etc:/host']}}"}, "/etc, which is outside"),
        ({COMPOSE: "services: {db: {build: ../..}}"}, "outside the task's folder"),
        ({COMPOSE: "services: {main: {depends_on: [db]}}"}, '"db" is depended on'),
        ({COMPOSE: "services: {main: {read_only: true}}"}, "read_only"),
        ({COMPOSE: "services: {main: {extra_hosts: ['db:10.0.0.2']}}"}, "extra_hosts"),
        ({COMPOSE: "services: {main: {deploy: {replicas: 2}}}"}, "replicas"),
        ({COMPOSE: "services: {main: {build: {dockerfile_inline: FROM a}}}"}, "dockerfile_inline"),
        ({COMPOSE: "services: {main: {networks: {a: {ipv4_address: 10.0.0.2}}}}"}, "ipv4_address"),
        ({COMPOSE: "services: {db: {image: db, networks: [back]}}"}, "cannot be kept apart"),
        ({COMPOSE: "networks: {default: {internal: true}}"}, "internal"),
        ({COMPOSE: "services: {db: {image: db, network_mode: bridge}}"}, "network_mode"),
        ({COMPOSE: "services: {main: {mem_limit: plenty}}"}, "mem_limit"),
        ({COMPOSE: "services: {main: {restart: sometimes}}"}, "restart"),
        ({COMPOSE: "include: [other.yaml]"}, "include"),
        ({COMPOSE: "services: ["}, "not a valid Compose file"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(tmp_path, files, named):
    with pytest.raises(InvalidInput, match=named):
        read(tmp_path, files)


def test_a_link_cannot_bring_in_a_file_of_the_host(tmp_path):
    write_files(tmp_path / "one", TASK)
    (tmp_path / "one/solution").symlink_to("/etc")
    with pytest.raises(InvalidInput, match="leads outside the task"):
        read_benchmark(tmp_path)


def test_a_loop_of_links_hides_no_link_to_the_host(tmp_path):
    compose = "services: {main: {volumes: ['./loop/../out:/seen']}}"
    folder = write_files(tmp_path / "one", {COMPOSE: compose}) / "environment"
    (folder / "loop").symlink_to("loop")
    (folder / "out").symlink_to(tmp_path)
    with pytest.raises(InvalidInput, match="outside the task's folder"):
        read_services(folder, "environment")


def test_a_compose_file_gets_none_of_the_workers_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    variables = "[KEY, 'A=${KEY}', 'B=${KEY:-default}', 'C=$$KEY']"
    write_files(tmp_path, {COMPOSE: f"services:\n  main:\n    environment: {variables}"})
    main = read_services(tmp_path / "environment", "environment")["main"]
    assert main.environment == {"A": "", "B": "default", "C": "$KEY"}


def services_of(folder, text):
    write_files(folder, {COMPOSE: text})
    return read_services(folder / "environment", "environment")


def test_a_service_with_a_profile_is_not_started(tmp_path):
    assert list(services_of(tmp_path, "services: {db: {image: db, profiles: [debug]}}")) == ["main"]


def test_keys_that_change_no_result_are_taken(tmp_path):
    main = "{expose: [80], privileged: false, x-note: a, network_mode: bridge, volumes: [/data]}"
    assert list(services_of(tmp_path, f"version: '3'\nservices: {{main: {main}}}")) == ["main"]


def main_of(folder, keys):
    return services_of(folder, f"services: {{main: {{{keys}}}}}")["main"]


@pytest.mark.parametrize(
    "keys",
    [
        "tmpfs: '/t:size=1m,mode=750,bind,dev'",
        "tmpfs: ['/t/:mode=0750,size=1024K']",
        "volumes: [{type: tmpfs, target: /t, tmpfs: {size: 1048576, mode: 0750}}]",
        "volumes: [{type: tmpfs, target: /t, tmpfs: {size: 1mb, mode: 0o750}}]",
    ],
)
def test_a_tmpfs_is_read_in_every_form_and_with_no_option_that_is_unsafe(tmp_path, keys):
    [volume] = main_of(tmp_path, keys).mounts
    assert volume.target == "/t"
    assert volume.tmpfs.size == 2**20
    assert volume.tmpfs.mode == 0o750
    assert volume.tmpfs.options == ()


@pytest.mark.parametrize("volume", ["'a:/a:z,ro'", "{source: a, target: /a, read_only: true}"])
def test_a_volume_is_read_only_in_either_form(tmp_path, volume):
    assert main_of(tmp_path, f"volumes: [{volume}]").volumes[0].read_only


@pytest.mark.parametrize(
    "keys",
    ["cpus: 1.5, mem_limit: 512m", "deploy: {resources: {limits: {cpus: '1.5', memory: 0.5G}}}"],
)
def test_limits_are_read_in_either_form(tmp_path, keys):
    limits = main_of(tmp_path, keys).limits
    assert limits.cpus == 1.5
    assert limits.memory == 2**29


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("restart: no", None),
        ("restart: 'no'", None),
        ("restart: unless-stopped", {"condition": "any", "max_attempts": 0}),
        ("restart: 'on-failure:3'", {"condition": "on-failure", "max_attempts": 3}),
        ("deploy: {restart_policy: {delay: 5s}}", {"condition": "any", "max_attempts": 0}),
    ],
)
def test_a_restart_policy_is_read_in_every_form(tmp_path, keys, expected):
    policy = main_of(tmp_path, keys).restart_policy
    assert (policy and policy.model_dump()) == expected


@pytest.mark.parametrize("platform", ["linux/amd64", "linux/x86_64", "linux/amd64/v2", "amd64"])
def test_a_platform_is_named_as_an_engine_names_it(tmp_path, platform):
    assert main_of(tmp_path, f"platform: {platform}").architecture == "amd64"


def test_a_health_check_is_laid_over_the_images(tmp_path):
    main = services_of(tmp_path, "services: {main: {healthcheck: {retries: 1}}}")["main"]
    check = main.healthcheck.over({"Test": ["CMD", "ls", "a b"], "Interval": 10**10, "Retries": 5})
    assert check.command == "ls 'a b'"
    assert check.retries == 1
    assert check.start_period_sec == 10
