"""The workspace of a task with no image: a folder, an empty home, and a proxy to listed hosts."""

import filecmp
import ipaddress
import math
import os
import select
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from authoring.solve.agent import Agent
from authoring.solve.transcript import Secrets
from authoring.solve.workspace import (
    ConversationFilter,
    Earlier,
    Exceeded,
    NoAttempt,
    Prompt,
    Sink,
    Work,
    Workspace,
)
from fullpass_formats.benchmarks.task_files import starting_files
from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.files.trees import Tree, digests_of, list_folder, read_tree, write_tree
from fullpass_formats.limits import GIB, MIB, size_in_words
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.cache import key_of
from grading.environments.installers.languages import runtime_of
from grading.environments.installers.npm import Node, copy_authorities
from grading.environments.installers.runtime import Runtime
from grading.environments.store import Store
from grading.options import GradingOptions, node_search_path
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Mount, Sandbox, SandboxLimits
from grading.sandbox.execution import Completed, ResourceSampler, run
from grading.sandbox.processes import kill_group
from grading.sandbox.proxy import Address, Proxy, address_of, allow_only
from grading.sandbox.scratch import private_folder_again, scratch_folder

# Harnesses are large programs, and run builds of their own.
_LIMITS = SandboxLimits(memory_bytes=8 * GIB, disk_bytes=8 * GIB)
_MAX_APP_BYTES = GIB
_MAX_FILE_BYTES = 256 * MIB
_AUTHORITIES = [Path("/etc/ssl/certs"), Path("/etc/pki/tls/certs"), Path("/etc/pki/ca-trust")]
_FIRST_FREE_PORT = 1024
# Running a project's tests leaves these, and they are no part of the harness's work.
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})


@dataclass
class SandboxWorkspace(Workspace):
    _agent: Agent
    _sandbox: Sandbox
    # A shell line is added to its arguments.
    _shell: Command
    _proxy: Proxy | None
    _task: Task | None
    _starting: Tree = field(default_factory=dict)
    _of_environment: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path:
        return self._shell.folder

    def start_from(self, files: Tree, work: SubmittedApp | None = None) -> None:
        self._starting = files
        self._of_environment = frozenset(read_tree(self.folder).keys() - files.keys())
        write_tree(work.over(files, work.files) if work else files, self.folder)
        self._sandbox.chown(self.folder)

    def exec(self, line: str, seconds: float) -> Completed:
        return run(self._sandbox, self._command(line), seconds)

    def _command(self, line: str) -> Command:
        return replace(self._shell, arguments=[*self._shell.arguments, line])

    def prompts(self) -> Iterable[Prompt]:
        return [Prompt(self._task.request)] if self._task else []

    def run_harness(
        self, request: str, on_log: Sink, on_rest: Sink, should_stop: Callable[[], bool]
    ) -> tuple[int, Exceeded | None]:
        command = self._command(self.shell_line(self._agent.launch))
        with tempfile.TemporaryFile() as given:
            given.write(request.encode())
            given.seek(0)
            process = subprocess.Popen(
                self._sandbox.command_line(command),
                cwd=self.folder,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        with process:
            assert process.stdout is not None
            assert process.stderr is not None
            pipes = {process.stdout.fileno(): on_log, process.stderr.fileno(): on_rest}
            meter, exceeded = ResourceSampler(self._sandbox, command, process.pid, math.inf), None
            try:
                while process.poll() is None and not exceeded and not should_stop():
                    _read(pipes)
                    exceeded = meter.exceeded()
            finally:
                kill_group(process.pid)
            # Bounded, since without a sandbox a stray process may go on writing.
            for _ in range(64):
                if not pipes or not _read(pipes):
                    break
        return process.returncode, exceeded

    def refused(self) -> Iterable[str]:
        return [f"{host}:{port}" for host, port in self._proxy.refused] if self._proxy else []

    def work(self) -> Work:
        task, starting = self._task, self._starting
        assert task, "Only a task's workspace has work to keep."
        found, notes = _finished_app(self.folder)
        files = {path: file for path, file in found.items() if path not in self._of_environment}
        changed = {
            path: file
            for path, file in files.items()
            if _CACHES.isdisjoint(path.split("/"))
            and not (path in starting and filecmp.cmp(starting[path], file, shallow=False))
        }
        deleted = sorted(starting.keys() - files.keys())
        # Whole repositories would soon pass the limit on a run's files.
        as_changes = task.kind == Kind.SUITE or task.repository is not None
        return Work(
            not (changed or deleted),
            key_of(digests_of(changed), deleted),
            lambda run: _keep(changed if as_changes else files, run / task.id, self._agent.secrets),
            deleted if as_changes else None,
            notes,
        )

    def save_conversation(self, archive: tarfile.TarFile) -> None:
        archive.add(self._shell.writable[0], ".", filter=ConversationFilter())


@contextmanager
def sandbox_workspace(
    agent: Agent, task: Task | None = None, earlier: Earlier | None = None
) -> Iterator[SandboxWorkspace]:
    """With a task that names an environment, the harness gets that too, to run its own tests in."""
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        sandbox = Sandbox(scratch, enabled=agent.sandbox, limits=_LIMITS)
        folder, home, temporary = (sandbox.new_folder() for _ in range(3))
        # A conversation is full of the paths that it began with, so the new folders show there.
        places = earlier.places if earlier else [folder, home]
        if earlier and not agent.sandbox:
            again = stack.enter_context(private_folder_again(places[0].parent))
            folder, home = (
                folder.rename(again / places[0].name),
                home.rename(again / places[1].name),
            )
        moved = zip((folder, home), places, strict=True)
        mounts = [Mount(source, target) for source, target in moved if source != target]
        agent.launch.write_files(earlier.unpack_conversation(home) if earlier else home)
        sandbox.chown(home)
        # Codex refuses a home below the temporary folder, so that is one beside it.
        environment = {"HOME": str(places[1]), "TMPDIR": str(temporary), "NO_COLOR": "1"}
        environment["npm_config_registry"] = agent.npm_registry
        command, proxy = Command(["/bin/sh", "-c"], folder), None
        if not agent.sandbox:
            environment["PATH"] = os.environ.get("PATH", SYSTEM_PATH)
        else:
            if shutil.which("node", path=node_search_path()):
                command = Node(sandbox).command(command.arguments, folder)
            registry = [address_of(agent.npm_registry)] if agent.npm_registry else []
            proxy = stack.enter_context(
                allow_only(sandbox, allowed := agent.allowed.union(registry))
            )
            environment |= _loopback(allowed)
            command = _with_files(proxy.connect(command), agent, sandbox)
        environment = {**command.environment, **environment, **agent.launch.environment}
        command = replace(
            command, environment=environment, writable=[home, temporary], mounts=mounts
        )
        if task and task.environment:
            options = replace(GradingOptions.from_environment(), sandbox=agent.sandbox)
            store = stack.enter_context(Store(sandbox, options))
            command = _with_runtime(command, runtime_of(task, store, sandbox, options))
        space = SandboxWorkspace(agent, sandbox, command, proxy, task)
        space.places = places
        if task:
            space.start_from(
                stack.enter_context(starting_files(task)), earlier.app if earlier else None
            )
        yield space


def _read(pipes: dict[int, Sink]) -> bool:
    ready = select.select(list(pipes), [], [], 0.02)[0]
    for pipe in ready:
        if chunk := os.read(pipe, MIB):
            pipes[pipe](chunk)
        else:
            del pipes[pipe]
    return bool(ready)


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


def _loopback(allowed: Iterable[Address]) -> dict[str, str]:
    """Allowed ports of the host's loopback appear on the sandbox's, beside its own servers."""
    local = sorted((host, port) for host, port in allowed if _is_loopback(host))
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


def _finished_app(folder: Path) -> tuple[Tree, list[str]]:
    """Regular files inside the folder, within the limits on size."""
    try:
        listing = list_folder(folder)
        sizes = {path: file.stat().st_size for path, file in listing.files.items()}
    except (InvalidInput, OSError) as error:
        raise NoAttempt(f"What the harness left cannot be kept. {error}") from None
    notes = [str(warning) for warning in listing.warnings[:5]]
    files = {path: file for path, file in listing.files.items() if sizes[path] <= _MAX_FILE_BYTES}
    if large := sorted(sizes.keys() - files.keys()):
        notes.append(f"Left out, as over {size_in_words(_MAX_FILE_BYTES)}: {', '.join(large[:5])}.")
    if sum(sizes[path] for path in files) > _MAX_APP_BYTES:
        raise NoAttempt(f"The harness left more than {size_in_words(_MAX_APP_BYTES)} of files.")
    return files, notes


def _keep(files: Tree, folder: Path, secrets: Secrets) -> list[str]:
    write_tree(files, folder)
    notes = []
    for path in files:
        content = (folder / path).read_bytes()
        if (clean := secrets.out_of_file(content)) != content:
            (folder / path).write_bytes(clean)
            notes.append(f"A key was taken out of {path}.")
    return notes[:5]
