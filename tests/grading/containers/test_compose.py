"""What a Compose file asks for its services, under a real engine."""

import pytest

from fullpass_formats.benchmarks.harbor_config import EnvironmentConfig
from fullpass_formats.grades.verdicts import encode
from grading.environments.containers.blueprints import Blueprint
from grading.environments.containers.layers import apply_layer, read_contents, save_layer
from grading.environments.containers.services import containers_for
from grading.faults import EnvironmentFailed
from grading.sandbox.bubblewrap import Sandbox
from grading.settings.containers import ContainerOptions
from tests.containers import IMAGE, REWARD_BY_STATUS, image, write_files, write_layer

COMPOSE = f"""
    services:
      main:
        cpus: 0.5
        tmpfs: ["/srv:size=1M,mode=750,uid=7", "/mnt:exec"]
        volumes:
          - ./given:/given:ro
          - ./given/answer:/opt/answer:ro
          - ./absent:/absent:ro
          - logs:/opt/logs:ro
          - work:/work/
      alone:
        image: {IMAGE}
        network_mode: none
        mem_limit: 64m
        command: sleep 600
        volumes: ["logs:/logs/shared", "./given:/given"]
      flaky:
        image: {IMAGE}
        restart: on-failure
        command: sh -c "[ -e /tried ] || {{ touch /tried; exit 1; }}; touch /up; sleep 600"
        healthcheck: {{test: ls /up, interval: 1s, retries: 60}}
"""


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    root = tmp_path_factory.mktemp("compose")
    files = {
        "docker-compose.yaml": COMPOSE,
        "Dockerfile": f"FROM {image()}\nCOPY given /srv\nCOPY given /work\nVOLUME /media\n",
        "given/answer": "42",
    }
    folder = write_files(root / "task/environment", files)
    blueprint = Blueprint.of_folder(folder, EnvironmentConfig(memory_mb=128))
    options = ContainerOptions(records=str(root / "images"))
    with (
        containers_for(Sandbox(root), options, online=False, seconds=600, say=print) as engine,
        engine.start(blueprint) as started,
    ):
        yield started


def printed(container, line):
    return container.exec(line, 60).output.strip()


def test_a_tmpfs_is_as_under_docker(services):
    main = services["main"]
    assert printed(main, "stat -fc %T /srv") == "tmpfs"
    assert printed(main, "stat -c %a:%u /srv /mnt") == "750:7\n1777:0"
    assert printed(main, "ls /srv") == ""
    assert "denied" in printed(main, "cp /bin/true /srv; /srv/true; rm /srv/true")
    assert printed(main, "cp /bin/echo /mnt; /mnt/echo runs") == "runs"
    assert "No space" in printed(main, "head -c 2M /dev/zero > /srv/large; rm /srv/large")


def test_read_only_mounts_show_what_another_service_writes(services):
    printed(services["alone"], "echo a > /logs/shared/new; echo b > /given/new")
    main = services["main"]
    assert printed(main, "cat /opt/logs/new /given/new /opt/answer") == "a\nb\n42"
    assert printed(main, "touch /opt/logs/new /given/new /opt/answer").count("Read-only") == 3
    assert printed(main, "stat -c %a:%u /given /opt/answer") == "755:0\n644:0"


def test_a_submission_changes_nothing_that_is_read_only(services, tmp_path):
    main, paths = services["main"], ("/given/answer", "/opt/answer", "/opt/beside")
    layer = write_layer(tmp_path / "a.layer.tar", dict.fromkeys(paths, "7"))
    apply_layer(main, read_contents(layer, tmp_path))
    main.put_all(write_files(tmp_path / "app", {"answer": "8"}), "/opt")
    assert printed(main, f"cat {' '.join(paths)}") == "42427"


def test_a_layer_holds_the_work_in_every_writable_mount(services, tmp_path):
    printed(services["main"], "touch /mnt/a /work/b /media/c; rm /work/answer")
    save_layer(services["main"], layer := tmp_path / "a.layer.tar.gz")
    changes = read_contents(layer, tmp_path).changes
    assert {"/mnt/a", "/work/b", "/media/c"} <= changes.keys()
    assert changes["/work/answer"] is None
    assert "/opt/answer" not in changes


def test_a_service_with_no_network_reaches_neither_the_others_nor_the_proxy(services):
    main, alone, flaky = (printed(each, "readlink /proc/self/ns/net") for each in services.values())
    assert flaky == main
    assert alone != main
    assert printed(services["alone"], "echo $HTTP_PROXY") == ""


def test_a_service_has_its_own_limits_and_is_not_held_to_mains(services):
    main, alone, flaky = (c.api.inspect_container(c.name)["HostConfig"] for c in services.values())
    assert main["CpuQuota"] / main["CpuPeriod"] == 0.5
    assert main["Memory"] == 128 * 2**20
    assert alone["Memory"] == 64 * 2**20
    assert flaky["Memory"] == 4096 * 2**20


def test_a_service_that_fails_is_started_again(services):
    assert printed(services["flaky"], "ls /tried /up") == "/tried\n/up"


def test_work_in_a_tmpfs_or_a_volume_needs_no_running_process(grader):
    compose = "services: {main: {tmpfs: /srv, volumes: ['work:/app']}}"
    grader.define(
        {
            "environment/docker-compose.yaml": compose,
            "solution/solve.sh": "#!/bin/bash\ntouch /srv/a b",
            "tests/test.sh": f"#!/bin/bash\nls /srv/a b\n{REWARD_BY_STATUS}",
        }
    )
    assert encode(grader.reference().verdicts) == "P"


def test_an_image_for_another_processor_gives_no_score(grader):
    grader.define({"environment/docker-compose.yaml": "services: {main: {platform: linux/s390x}}"})
    with pytest.raises(EnvironmentFailed, match="needs linux/s390x"):
        grader.untouched()


SWAP = "rm -r {folder}/sub; ln -s {outside} {folder}/sub"


@pytest.mark.parametrize(
    "files",
    [
        {
            "docker-compose.yaml": f"""
                services:
                  first:
                    image: {IMAGE}
                    volumes: ["./given:/a", "./given:/b"]
                    command: sh -c "{SWAP.replace("{folder}", "/a")}; touch /up; sleep 600"
                    healthcheck:
                      test: ls /up
                  main:
                    depends_on: [first]
                    volumes: ["./given/sub:/seen:ro"]
            """,
            "Dockerfile": f"FROM {IMAGE}",
        },
        {
            "docker-compose.yaml": "services:\n  main:\n    volumes: ['./given/sub:/seen:ro']",
            "Dockerfile": f"FROM {IMAGE}\nRUN mkdir -p /fullpass-copies/environment/given"
            " && ln -s {outside} /fullpass-copies/environment/given/sub"
            " && mkdir -p {outside}",
        },
    ],
    ids=["by a service", "by the image"],
)
def test_a_link_made_in_a_container_brings_in_no_folder_of_the_host(tmp_path, files):
    outside = write_files(tmp_path / "outside", {"private": ""})
    files = {name: text.format(outside=outside) for name, text in files.items()}
    folder = write_files(tmp_path / "task/environment", files | {"given/sub/own": ""})
    options = ContainerOptions(records=str(tmp_path / "images"))
    image()
    with (
        containers_for(Sandbox(tmp_path), options, online=False, seconds=600, say=print) as engine,
        engine.start(Blueprint.of_folder(folder, EnvironmentConfig())) as started,
    ):
        assert printed(started["main"], "ls /seen") == "own"
