"""Start a task's containers: the one that commands run in, and the services beside it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import docker
from docker.errors import NotFound

from fullpass_formats.benchmarks.compose_files import (
    RestartPolicy,
    Service,
)
from fullpass_formats.benchmarks.harbor_config import (
    MAIN_SERVICE,
    EnvironmentConfig,
    Healthcheck,
    Phase,
)
from fullpass_formats.limits import MIB
from grading.environments.containers.blueprints import Blueprint
from grading.environments.containers.client import (
    Stream,
    connected,
    create_container,
    expiring,
    start_container,
    sweep,
)
from grading.environments.containers.container import ROOT, Container, folder_entry
from grading.environments.containers.images import Images, described
from grading.environments.containers.network import Network, Traffic, network
from grading.environments.containers.tunnel import ATTACH_SECONDS
from grading.environments.containers.volumes import Volumes, copy_in
from grading.faults import EnvironmentFailed, EnvironmentUnavailable
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.monitor import TASK
from grading.settings.containers import ContainerOptions

_MOST_PROCESSES = 4096
_CPU_PERIOD = 100_000
_MOST_SHARES = 262_144
# The first process starts the image's own, and ends when its input closes. Its subshell does the
# reading, so that it is free to reap orphans, and is started again if a command kills it.
_FIRST_PROCESS = f"""$(command -v timeout >/dev/null && echo timeout {ATTACH_SECONDS}) \\
    sh -c 'read -r _' || exit
[ $# = 0 ] || "$@" </dev/null &
while :; do (while read -r _; do :; done); [ $? -gt 128 ] || exit; done"""
# Like the first process, a service waits for a line, by which time it can find the others.
_SERVICE = 'read -r _ && exec "$@" </dev/null'
# An engine restarts no container that removes itself, so a shell runs the command again.
_RESTARTING = """tries={tries}
until {{ "$@" && {ends_on_success}; }} || [ $((tries -= 1)) = 0 ]; do sleep 1; done"""
_READY = "fullpass: the entrypoint has finished"
_ENTRYPOINT_SECONDS = 10
# What an entrypoint has sent to the background gets this long to listen.
_SETTLING_SECONDS = 1


@dataclass
class Containers:
    """One task's hold on the engine. Each set of containers that it starts has a new network."""

    api: docker.APIClient
    images: Images
    _options: ContainerOptions
    _sandbox: Sandbox
    _labels: Mapping[str, str]
    _is_online: bool
    # That of the set that was started last.
    _network: Network | None = None
    _digests: dict[str, str] = field(default_factory=dict)

    def image_of(self, blueprint: Blueprint, service: str = MAIN_SERVICE) -> str:
        """The digest is looked up once, so that a tag that moves cannot change it in mid-task."""
        source = blueprint.source_of(blueprint.services[service])
        if repr(source) not in self._digests:
            self._digests[repr(source)] = self.images.get(source)
        return self._digests[repr(source)]

    def allow(self, blueprint: Blueprint, phase: Phase, also: Sequence[str] = ()) -> None:
        """Let containers reach what both the task and the operator allow, and `also` these."""
        policy = phase if phase.network_mode else blueprint.config
        wanted = {"no-network": (), "allowlist": policy.allowed_hosts}.get(
            policy.network_mode or "", ("*",)
        )
        if self._network:
            self._network.allow([*wanted, *also], [*self._options.container_hosts, *also])

    def traffic(self) -> Traffic:
        """What was asked of the network since `allow` was called."""
        return self._network.traffic() if self._network else Traffic()

    @contextmanager
    def start(self, blueprint: Blueprint) -> Iterator[dict[str, Container]]:
        """The containers by their services' names, once they are healthy."""
        with ExitStack() as stack:
            stack.callback(setattr, self, "_network", self._network)
            self._network, names = None, blueprint.host_names
            if self._is_online or names:
                self._network = stack.enter_context(
                    network(self.api, self.images, self._sandbox, names, self._labels)
                )
            self.allow(blueprint, Phase())
            volumes = Volumes(self.api, blueprint, self._labels, stack)
            if volumes.paths:
                volumes.fill(self.image_of(blueprint), self._sandbox.scratch)
            started: dict[str, Container] = {}
            for name, service in blueprint.services.items():
                for needed, condition in service.depends_on.items():
                    if condition == "service_completed_successfully":
                        with suppress(NotFound):
                            self.api.wait(started[needed].name)
                started[name] = self._start_one(blueprint, name, volumes, stack)
                self._await_service(blueprint, name, started[name])
            if blueprint.has_loose_files:
                started[MAIN_SERVICE].put_all(blueprint.folder)
            require_healthy(started[MAIN_SERVICE], blueprint.config.healthcheck, MAIN_SERVICE)
            started[MAIN_SERVICE].note_mounted_files()
            yield started

    def _await_service(self, blueprint: Blueprint, name: str, container: Container) -> None:
        """Harbor has Compose wait for every service that has a health check."""
        service, image = blueprint.services[name], self.image_of(blueprint, name)
        # A check is run by the shell. Podman describes an image's only as a container's.
        has_shell = name == MAIN_SERVICE or self.images.has_shell(image)
        config = self.api.inspect_container(container.name)["Config"] if has_shell else {}
        check = service.healthcheck.over(config.get("Healthcheck") or {})
        awaited = (each.depends_on.get(name) for each in blueprint.services.values())
        if not check and "service_healthy" in awaited:
            message = f'The service "{name}" must become healthy, and has no health check to run.'
            raise EnvironmentFailed(message)
        require_healthy(container, check, name)

    def _start_one(
        self, blueprint: Blueprint, name: str, volumes: Volumes, stack: ExitStack
    ) -> Container:
        service, config, is_main = blueprint.services[name], blueprint.config, name == MAIN_SERVICE
        image = self.image_of(blueprint, name)
        description = described(self.api, image)
        defaults, created = description["Config"], description.get("Created")
        workdir = (is_main and config.workdir) or service.working_dir or defaults.get("WorkingDir")
        if service.architecture not in ("", found := description["Architecture"]):
            message = f'The service "{name}" needs {service.platform}, and its image is {found}.'
            raise EnvironmentFailed(message)
        # The agent reaches its model through the network, so "main" stays on it.
        network = self._network if is_main or service.network_mode != "none" else None
        host = self._limits(config, service, is_main)
        host["network_mode"] = network.mode if network else "none"
        bound = [v for v in service.volumes if blueprint.is_bound(service, v)]
        mounts = bound + [v for v in service.mounts if v.is_named or v.tmpfs]
        host["binds"] = list(volumes.binds(mounts, host["mem_limit"]))
        if is_main:
            command = _main_command(service, defaults)
            wrapper = _FIRST_PROCESS
        else:
            assert self._network, "Several services have a network."
            command = _service_command(service, defaults)
            wrapper = _SERVICE if self.images.has_shell(image) else ""
            # The relay is the first of these processes, so they all end with it.
            host["pid_mode"] = self._network.mode
        if wrapper and command and (policy := service.restart_policy):
            command = _restarting(command, policy)
        program, *arguments = ("sh", "-c", wrapper, "sh", *command) if wrapper else command
        variables = service.environment | (config.env if is_main else {})
        if network:
            variables = network.with_proxy(variables, defaults.get("Env") or ())
        made = create_container(
            self.api,
            stack,
            image,
            arguments,
            self._labels,
            host,
            entrypoint=[program],
            user=service.user or None,
            working_dir=workdir or None,
            environment=variables,
        )
        disk_bytes = config.storage_mb * MIB
        built_at = datetime.fromisoformat(created).timestamp() if created else 0
        container = Container(
            self.api, made, workdir or "/", disk_bytes, self._sandbox.scratch, built_at
        )
        container.relay = self._network.relay if self._network and not is_main else ""
        container.mounts = {path.rstrip("/"): True for path in defaults.get("Volumes") or ()}
        container.mounts |= {volume.target: not volume.read_only for volume in mounts}
        # Podman takes files 20 times as fast once a container runs, and a wrapper waits for them.
        console = start_container(self.api, stack, made) if wrapper else None
        with container.putting() as archive:
            for folder in ("/logs", "/logs/agent", "/logs/artifacts", container.logs):
                archive.addfile(folder_entry(folder, 0o777))
            # Podman gives a volume the mode and the owner of the folder that it hides.
            for volume in mounts:
                if (tmpfs := volume.tmpfs) and not volume.read_only:
                    entry = folder_entry(volume.target, tmpfs.mode)
                    entry.uid, entry.gid = tmpfs.uid, tmpfs.gid
                    archive.addfile(entry)
        for volume in service.volumes:
            if volume.is_path and volume not in bound:
                copy_in(container, blueprint.folder / volume.source, volume.target)
        console = console or start_container(self.api, stack, made)
        self._run(container, console, is_gated=bool(wrapper), settles=is_main and bool(command))
        if is_main and (blueprint.user or service.user or defaults.get("User")):
            container.work_as(blueprint.user)
        return container

    def _run(self, container: Container, console: Stream, is_gated: bool, settles: bool) -> None:
        ready = _drained(console)
        if is_gated and self._network and (names := self._network.names):
            # Podman gives each container of a network like ours a hosts file of its own.
            line = 'echo "127.0.0.1 $NAMES" >> /etc/hosts'
            container.exec(
                line, _ENTRYPOINT_SECONDS * 6, variables={"NAMES": " ".join(names)}, user=ROOT
            )
        console.send(b"\n")
        if settles:
            ready.wait(_ENTRYPOINT_SECONDS)
            time.sleep(_SETTLING_SECONDS)

    @cached_property
    def _cgroup_driver(self) -> str:
        return str(self.api.info()["CgroupDriver"])

    def _limits(self, config: EnvironmentConfig, service: Service, is_main: bool) -> dict[str, Any]:
        """As under Harbor, a service's own win, and the task's hold back no service but "main"."""
        own, least = service.limits, config if is_main else EnvironmentConfig()
        memory = own.memory or max(config.memory_mb, least.memory_mb) * MIB
        priority: dict[str, Any] = {}
        if TASK.has_priority:
            # A share counts only among a cgroup's siblings, so it goes to the top where it can.
            parent = "/" if self._cgroup_driver == "cgroupfs" else None
            priority = {"cpu_shares": _MOST_SHARES, "cgroup_parent": parent}
        return priority | {
            # Docker would refuse a number of cores above its machine's, and takes any quota.
            "cpu_period": _CPU_PERIOD,
            "cpu_quota": round((own.cpus or max(config.cpus, least.cpus)) * _CPU_PERIOD),
            "mem_limit": memory,
            "memswap_limit": memory,
            "pids_limit": own.pids if 0 < own.pids < _MOST_PROCESSES else _MOST_PROCESSES,
            "runtime": self._options.container_runtime or None,
        }


@contextmanager
def containers_for(
    sandbox: Sandbox,
    options: ContainerOptions,
    *,
    online: bool,
    seconds: float,
    say: Callable[[str], None],
) -> Iterator[Containers]:
    """`online` is whether any host may be allowed. After `seconds`, other workers may clean up."""
    with connected() as api, ExitStack() as stack:
        TASK.has_containers = True
        stack.callback(setattr, TASK, "has_containers", False)
        sweep(api)
        yield Containers(
            api, Images(api, options, say), options, sandbox, expiring(seconds), online
        )


def _main_command(service: Service, image: Mapping[str, Any]) -> tuple[str, ...]:
    """As under Harbor, the image's entrypoint runs and its own command does not."""
    entrypoint = image.get("Entrypoint") if service.entrypoint is None else service.entrypoint
    if service.command and service.command[-1:] != ("sleep infinity",):
        return (
            "sh",
            "-c",
            f'echo {_READY}; exec "$@"',
            "sh",
            *(entrypoint or ()),
            *service.command,
        )
    return (*entrypoint, "sh", "-c", f"echo {_READY}; sleep infinity") if entrypoint else ()


def _service_command(service: Service, image: Mapping[str, Any]) -> tuple[str, ...]:
    if service.entrypoint is not None:
        return (*service.entrypoint, *(service.command or ()))
    return (*(image.get("Entrypoint") or ()), *(service.command or image.get("Cmd") or ()))


def _restarting(command: Sequence[str], policy: RestartPolicy) -> tuple[str, ...]:
    script = _RESTARTING.format(
        tries=policy.max_attempts and policy.max_attempts + 1,
        ends_on_success="true" if policy.condition == "on-failure" else "false",
    )
    return ("sh", "-c", script, "sh", *command)


def _drained(output: Stream) -> threading.Event:
    """A process whose output nobody reads would come to a stop. The event is set by _READY."""
    ready = threading.Event()

    def drain() -> None:
        with suppress(OSError, ValueError):
            while chunk := output.read(2**16):
                if _READY.encode() in chunk:
                    ready.set()

    threading.Thread(target=drain, daemon=True).start()
    return ready


def is_healthy(container: Container, check: Healthcheck) -> bool:
    """It is tried more often than it asks, for as long as its tries would have taken."""
    deadline = time.monotonic() + check.start_period_sec + check.interval_sec * (check.retries - 1)
    while container.stream(check.command, check.timeout_sec, len)[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(min(0.5, check.interval_sec))
    return True


def require_healthy(container: Container, check: Healthcheck | None, name: str) -> None:
    if check and not is_healthy(container, check):
        raise EnvironmentFailed(
            "The task's environment did not become healthy.", f"{name}: {check.command}"
        )


def try_engine(sandbox: Sandbox, options: ContainerOptions) -> str:
    """Start a container for real, and describe the engine."""
    with (
        connected() as api,
        network(api, Images(api, options), sandbox, (), expiring(600)) as started,
    ):
        # An engine that cannot enforce a limit drops it.
        is_limited = api.inspect_container(started.relay)["HostConfig"]["Memory"]
        version = api.version()
    name = version["Components"][0]["Name"].replace("Engine", "").strip() or "Docker"
    if not is_limited:
        raise EnvironmentUnavailable(
            f"{name} runs containers here, but with no limit on memory, processors or processes."
        )
    return f"{name} {version['Version']}. A container starts."
