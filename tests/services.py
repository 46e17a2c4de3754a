"""Throwaway servers on loopback, such as PostgreSQL. Each can be stopped and started again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import boto3
import psycopg
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

NOBODY = 65534
_given_ports = set()


def free_port():
    """The kernel may offer a port again before whoever was given it has started to listen."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        if (port := server.getsockname()[1]) in _given_ports:
            return free_port()
    _given_ports.add(port)
    return port


def wait_for(condition, seconds=120, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.2)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"The tests need {name}. `scripts/setup --dev` installs it, or says how to."
    return found


class Service:
    stop_signal = signal.SIGTERM
    launch = {}

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="fullpass-service-"))
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, **self.launch
            )
        wait_for(lambda: self.process.poll() is not None or self.ready(), what=type(self).__name__)
        assert self.process.poll() is None, log.read_text()

    def ready(self):
        return listens(self.port)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)


class Redis(Service):
    def command(self):
        return [
            program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--save",
            "",
        ]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


class PostgreSQL(Service):
    # Its "fast" shutdown, which does not wait for clients.
    stop_signal = signal.SIGINT

    def __init__(self):
        super().__init__()
        if os.geteuid() == 0:
            self.launch = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            os.chown(self.folder, NOBODY, NOBODY)
        self.programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        options = ["--username=fullpass", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        command = [program("initdb", *self.programs), *options, "data"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self.launch)

    def command(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-N", "300"]
        return [program("postgres", *self.programs), "-D", "data", *options]

    @property
    def url(self):
        return f"postgres://fullpass@127.0.0.1:{self.port}/postgres"

    def ready(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Registry(Service):
    """For images, with no TLS."""

    def command(self):
        storage = f"{{filesystem: {{rootdirectory: {self.folder}/images}}}}"
        settings = f"version: 0.1\nstorage: {storage}\nhttp: {{addr: '127.0.0.1:{self.port}'}}\n"
        (self.folder / "registry.yml").write_text(settings)
        return [program("docker-registry"), "serve", "registry.yml"]

    @property
    def repository(self):
        return f"localhost:{self.port}/tasks"


class Podman(Service):
    """It may reach `registry` without TLS. With `own_images`, it starts with none."""

    def __init__(self, registry, own_images=False):
        super().__init__()
        allowed = self.folder / "registries.conf"
        allowed.write_text(
            f'[[registry]]\nlocation = "localhost:{registry.port}"\ninsecure = true\n'
        )
        self.launch = {"env": os.environ | {"CONTAINERS_REGISTRIES_CONF": str(allowed)}}
        folders = [f"--{name}={self.folder / name}" for name in ("root", "runroot", "tmpdir")]
        storage = ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]
        self.flags = [*folders, *storage] if own_images else []

    def command(self):
        return [program("podman"), *self.flags, "system", "service", "--time=0", self.url]

    @property
    def url(self):
        return f"tcp://127.0.0.1:{self.port}"


def new_database(server_url):
    name = f"site_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


class S3(Service):
    """SeaweedFS, with one bucket."""

    # Asked nicely, it lingers for ten seconds.
    stop_signal = signal.SIGKILL
    bucket = "fullpass"

    def __init__(self):
        super().__init__()
        parts = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        self.ports = {part: free_port() for part in [*parts, "s3.port.grpc"]}
        # It takes the keys that it accepts from its own environment.
        self.launch = {"env": self.environment | {"HOME": str(self.folder)}}

    def command(self):
        return [
            *(program("weed", Path(sys.prefix, "seaweedfs/bin")), "server", "-s3", "-dir=."),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=0", f"-s3.port={self.port}"),
            "-s3.port.iceberg=0",
            *(f"-{part}={port}" for part, port in self.ports.items()),
        ]

    @property
    def environment(self):
        return {
            "FULLPASS_S3_BUCKET": self.bucket,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": "tests",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def ready(self):
        client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id="tests",
            aws_secret_access_key="tests",
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}),
        )
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=self.bucket)
            client.put_object(Bucket=self.bucket, Key="ready", Body=b"x" * 4096)
        except (BotoCoreError, ClientError):
            return False
        return True
