"""The sandbox of one attempt: an empty folder, an empty home, and a proxy to listed hosts."""

import ipaddress
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from authoring.solve.agent import Agent
from fullpass_formats.benchmarks.tasks import Task
from grading.build.install import copy_authorities
from grading.build.node import Node, node_search_path
from grading.environments.languages import runtime_of
from grading.environments.runtime import Runtime
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import GIB, SYSTEM_PATH, Command, Sandbox, SandboxLimits
from grading.sandbox.proxy import Proxy, allow_only
from grading.sandbox.scratch import scratch_folder

# Harnesses are large programs, and run builds of their own.
_LIMITS = SandboxLimits(memory_bytes=8 * GIB, disk_bytes=8 * GIB)
_AUTHORITIES = [Path("/etc/ssl/certs"), Path("/etc/pki/tls/certs"), Path("/etc/pki/ca-trust")]
_FIRST_FREE_PORT = 1024


@dataclass(frozen=True)
class Workspace:
    sandbox: Sandbox
    command: Command
    home: Path
    proxy: Proxy | None


@contextmanager
def workspace(
    agent: Agent, arguments: Sequence[str], task: Task | None = None
) -> Iterator[Workspace]:
    """With a task that names an environment, the harness gets that too, to run its own tests in."""
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        sandbox = Sandbox(scratch, enabled=agent.sandbox, limits=_LIMITS)
        folder, home, temporary = (sandbox.new_folder() for _ in range(3))
        for path, text in agent.launch.files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
            sandbox.hand_over(home)
        # Codex refuses a home below the temporary folder, so that is one beside it.
        environment = {"HOME": str(home), "TMPDIR": str(temporary), "NO_COLOR": "1"}
        command, proxy = Command(arguments, folder), None
        if not agent.sandbox:
            environment["PATH"] = os.environ.get("PATH", SYSTEM_PATH)
        else:
            # The way to the proxy is a Node program. Without Node there is no network at all.
            if shutil.which("node", path=node_search_path()) or agent.api:
                proxy = stack.enter_context(allow_only(sandbox, agent.allowed))
                command = proxy.connect(Node(sandbox).command(arguments, folder))
                environment |= _loopback(agent)
            command = _with_files(command, agent, sandbox)
        environment = {**command.environment, **environment, **agent.launch.environment}
        command = replace(command, environment=environment, writable=[home, temporary])
        if task and task.environment:
            options = replace(GradingOptions.from_environment(), sandbox=agent.sandbox)
            store = stack.enter_context(Store(sandbox, options))
            command = _with_runtime(command, runtime_of(task, store, sandbox, options))
        yield Workspace(sandbox, command, home, proxy)


def _with_runtime(command: Command, runtime: Runtime) -> Command:
    for add in runtime.additions:
        add(command.folder)
    path = ":".join(map(str, (*runtime.programs, command.environment.get("PATH", SYSTEM_PATH))))
    environment = {**runtime.variables, **command.environment, "PATH": path}
    return replace(
        command, readable=[*command.readable, *runtime.readable], environment=environment
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _loopback(agent: Agent) -> dict[str, str]:
    """Allowed ports of the host's loopback appear on the sandbox's, beside its own servers."""
    local = sorted((host, port) for host, port in agent.allowed if _is_loopback(host))
    if any(port < _FIRST_FREE_PORT for _, port in local):
        # The sandbox may not listen there, so everything has to go by the proxy.
        return {}
    environment = dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1")
    by_socket = {
        (host.replace("localhost", "127.0.0.1"), port): (host, port) for host, port in local
    }
    if ports := [f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for h, p in by_socket.values()]:
        environment["FULLPASS_LOOPBACK"] = " ".join(ports)
    return environment


def _with_files(command: Command, agent: Agent, sandbox: Sandbox) -> Command:
    programs = sandbox.new_folder()
    for name, target in agent.visible.programs.items():
        (programs / name).symlink_to(target)
    path = command.environment.get("PATH", SYSTEM_PATH)
    environment = {**command.environment, "PATH": f"{programs}:{path}"}
    readable = [*command.readable, programs, *agent.visible.stage(sandbox)]
    readable += filter(Path.exists, _AUTHORITIES)
    if own := copy_authorities(sandbox):
        readable.append(own)
        environment["NODE_EXTRA_CA_CERTS"] = str(own)
        if os.environ.get("SSL_CERT_FILE"):
            environment["SSL_CERT_FILE"] = str(own)
    return replace(command, readable=readable, environment=environment)
