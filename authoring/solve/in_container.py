"""The workspace of a container task: its own containers, with a copy of the harness in them."""

import hashlib
import json
import math
import posixpath
import shlex
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path

from authoring.solve.agent import Agent, relaunched
from authoring.solve.harnesses import ADAPTERS, HarnessLaunch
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
    layer_of,
)
from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, AgentConfig, EnvironmentConfig
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.layers import STARTED, LayerEntry, join_steps, read_layer
from fullpass_formats.files.trees import read_exact
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput
from grading.environments.containers.container import ROOT, Container, add_file, folder_entry
from grading.environments.containers.harbor import harbor_environments
from grading.environments.containers.layers import apply_layer, read_contents, save_layer
from grading.environments.containers.network import Traffic
from grading.environments.containers.projects import ContainerProject, blueprint_of
from grading.environments.containers.services import containers_for
from grading.environments.containers.stillness import held_still
from grading.environments.installers.npm import Node
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.proxy import THIS_MACHINE
from grading.sandbox.scratch import scratch_folder
from grading.verifiers.script.in_place import verify_in_place
from grading.verifiers.script.trials import begin_step

# No layer holds what is below /logs/agent.
_OURS = "/logs/agent/fullpass"
_REQUEST = f"{_OURS}/request"
# After so long, other processes may take the containers for those of one that was killed.
_ABANDONED_SECONDS = 7 * 86_400
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CHORE_SECONDS = 300
_LARGEST_REDACTED = 256 * MIB
# The harness has the user's own home, since work such as `pip install --user` belongs there.
_SET_UP_HOME = f"""[ -w "$HOME" ] || HOME=/logs/agent
cp -R {_OURS}/home/. "$HOME" && {{skills}} && printf %s "$HOME"
"""


@dataclass(frozen=True)
class _Started:
    """A task's containers, whichever format it is in."""

    main: Container
    config: EnvironmentConfig
    # Each request, and the terms that it is worked on under. The container is ready as each comes.
    requests: Callable[[], Iterable[tuple[str, AgentConfig]]]
    traffic: Callable[[], Traffic]
    verify_in_place: Callable[[Path], None] | None = None


class ContainerWorkspace(Workspace):
    def __init__(self, agent: Agent, task_id: str, started: _Started, scratch: Sandbox) -> None:
        self._agent, self._task_id, self._started, self._scratch = agent, task_id, started, scratch
        self._main = main = started.main
        self._terms = AgentConfig()
        self._refused: set[str] = set()
        self._layers: list[Path] = []
        self._is_saved = False
        # What the image has at the same path stays, since it belongs to the task.
        self._named = [
            path
            for path in map(str, agent.visible.named)
            if not main.exec(f"test -e {shlex.quote(path)}", _CHORE_SECONDS, user=ROOT).ok
        ]
        self._not_work = list(self._named)
        launch = _launch_for(agent, started.config)
        self._variables = {"NO_COLOR": "1", **launch.environment}
        self._launch = self._install(launch)
        self._conversation: Path | None = None

    def restore(self, earlier: Earlier) -> None:
        assert earlier.app.layer, "The work on a container task is a layer."
        apply_layer(self._main, read_contents(earlier.app.layer, self._scratch.new_folder()))
        # Where it goes is known once the home has been set up.
        self._conversation = earlier.unpack_conversation(self._scratch.new_folder())

    def _install(self, launch: HarnessLaunch) -> HarnessLaunch:
        """Copy the harness in, and return how to start that copy.

        Nothing is added to PATH, or the work might come to need a program that its layer lacks.
        """
        files = {path: Path(path) for path in self._named}
        files[f"{_OURS}/home"] = home = self._scratch.new_folder()
        launch.write_files(home)
        if self._agent.told:
            programs = needed = [self._agent.visible.programs[launch.arguments[0]]]
            if _is_node_script(script := programs[0]):
                node = Node(self._scratch)
                programs, needed = [node.program, script], [*node.own_files, *_packages_of(script)]
            files |= {f"{_OURS}{path}": path for path in needed}
            start = [f"{_OURS}{path}" for path in programs]
            launch = replace(launch, arguments=[*start, *launch.arguments[1:]])
        with self._main.putting() as archive:
            for path, source in files.items():
                archive.add(source.resolve(), path, filter=self._for_anyone)
        return launch

    def _for_anyone(self, header: tarfile.TarInfo) -> tarfile.TarInfo:
        """The task's user may not be root, and its limit on disk is for its own files."""
        self._main.disk_bytes += header.size
        # npm unpacks Qwen Code's ripgrep with no right to run.
        header.mode = 0o755
        header.uid, header.gid, header.uname, header.gname = 0, 0, "", ""
        return header

    def prompts(self) -> Iterator[Prompt]:
        self._layers = []
        for request, terms in self._started.requests():
            self._terms = terms
            self._set_up_home()
            self._is_saved = False
            yield Prompt(request, terms.timeout_sec)
            self._save()

    def _save(self) -> None:
        """Each step is verified on the state that it left."""
        if not self._is_saved:
            self._layers.append(self._scratch.new_folder() / "layer.tar.gz")
            save_layer(self._main, self._layers[-1], self._not_work)
            self._is_saved = True

    def _set_up_home(self) -> None:
        adapter, copying = ADAPTERS.get(self._agent.kind), "true"
        if adapter and (skills := self._started.config.skills_dir):
            target = f'"$HOME"/{adapter.skills}'
            copying = f"mkdir -p {target} && cp -RL {shlex.quote(skills)}/. {target}"
        line = _SET_UP_HOME.format(skills=copying)
        if not (done := self._main.exec(line, _CHORE_SECONDS, user=self._terms.user)).ok:
            raise NoAttempt(f"The harness could not be set up. {done.output[-600:]}")
        self._variables["HOME"] = home = done.output
        if adapter:
            self._not_work += [f"{home.rstrip('/')}/{p}" for p in (adapter.skills, *adapter.state)]
        if self._conversation:
            files = read_exact(self._conversation)
            self._main.put({posixpath.join(home, path): file for path, file in files.items()})
            self._conversation = None

    def save_conversation(self, archive: tarfile.TarFile) -> None:
        """A command's home is in its layer."""
        adapter, kept = ADAPTERS.get(self._agent.kind), ConversationFilter()
        archive.addfile(folder_entry(".", 0o755))
        for path in adapter.state if adapter else ():
            place = posixpath.join(self._variables["HOME"], path)
            with held_still(self._main), self._main.getting(place) as found:
                for header in found or ():
                    content = found.extractfile(header) if found and header.isreg() else None
                    header.name, header.pax_headers = (
                        posixpath.join(posixpath.dirname(path), header.name),
                        {},
                    )
                    if kept(header):
                        archive.addfile(header, content)

    def verify_in_place(self, record: Path) -> None:
        assert self._started.verify_in_place, "Only a Harbor task can need a process left running."
        self._started.verify_in_place(record)

    def run_harness(
        self, request: str, on_log: Sink, on_rest: Sink, should_stop: Callable[[], bool]
    ) -> tuple[int, Exceeded | None]:
        with self._main.putting() as archive:
            add_file(archive, _REQUEST, request.encode())
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(
                self._main.stream,
                f"exec < {_REQUEST}\n{self.shell_line(self._launch)}",
                math.inf,
                on_log,
                on_errors=on_rest,
                variables=self._terms.env | self._variables,
                user=self._terms.user,
            )
            while not wait([running], 0.05).done:
                if should_stop():
                    self._main.kill_processes()
                    # It is killed again only if it had not yet started.
                    wait([running], 10)
        self._refused |= self._started.traffic().refused
        return running.result()

    def refused(self) -> Iterable[str]:
        return self._refused

    def work(self) -> Work:
        self._save()
        secrets, holding_keys, is_unchanged = self._agent.secrets, set[str](), True
        digest = hashlib.sha256()
        try:
            entries = (entry for layer in self._layers for entry in read_layer(layer, "layer"))
            for entry in (entry for entry in entries if entry.path != STARTED):
                is_unchanged &= bool(entry.header and entry.header.isdir())
                digest.update(_described(entry))
                if entry.header and entry.content and entry.header.size <= _LARGEST_REDACTED:
                    digest.update(content := entry.content.read())
                    if secrets.out_of_file(content) != content:
                        holding_keys.add(entry.path)
        except InvalidInput as refusal:
            raise NoAttempt(f"What the harness left cannot be kept. {refusal}") from None

        def keep(run: Path) -> list[str]:
            layers = [_redacted(each, secrets) if holding_keys else each for each in self._layers]
            join_steps(layers, layer_of(run, self._task_id))
            return [f"A key was taken out of {path}." for path in sorted(holding_keys)[:5]]

        return Work(is_unchanged, digest.hexdigest(), keep)


@contextmanager
def container_workspace(
    agent: Agent, task: Task, earlier: Earlier | None = None
) -> Iterator[ContainerWorkspace]:
    hosts = [
        f"{THIS_MACHINE if host in _LOOPBACK else host}:{port}" for host, port in agent.allowed
    ]
    start = _start_harbor_task if task.harbor else _start_suite
    with scratch_folder() as folder:
        scratch = Sandbox(folder, enabled=agent.sandbox)
        with start(task, hosts, scratch, GradingOptions.from_environment()) as started:
            space = ContainerWorkspace(agent, task.id, started, scratch)
            if earlier:
                space.restore(earlier)
            yield space


@contextmanager
def _start_harbor_task(
    task: Task, hosts: Sequence[str], scratch: Sandbox, options: GradingOptions
) -> Iterator[_Started]:
    def requests() -> Iterator[tuple[str, AgentConfig]]:
        for step in place.steps:
            place.allow_agent(step, hosts)
            if not begin_step(place, containers[MAIN_SERVICE], step):
                if step is place.steps[0]:
                    raise NoAttempt("The setup of the task's first step failed.")
                return
            yield step.instruction, step.agent

    with (
        harbor_environments(
            task, scratch, options.containers, _ABANDONED_SECONDS, _unsaid, online=bool(hosts)
        ) as place,
        place.start() as containers,
    ):
        config, verify = place.config.environment, partial(verify_in_place, place, containers)
        yield _Started(containers[MAIN_SERVICE], config, requests, place.traffic, verify)


@contextmanager
def _start_suite(
    task: Task, hosts: Sequence[str], scratch: Sandbox, options: GradingOptions
) -> Iterator[_Started]:
    with (
        Store(scratch, options) as store,
        containers_for(
            scratch,
            options.containers,
            online=bool(hosts),
            seconds=_ABANDONED_SECONDS,
            say=_unsaid,
        ) as containers,
        ContainerProject(task, containers, store, scratch).start() as main,
    ):
        containers.allow(blueprint := blueprint_of(task), terms := AgentConfig(), hosts)
        yield _Started(main, blueprint.config, lambda: [(task.request, terms)], containers.traffic)


def _unsaid(line: str) -> None:
    """The steps of several builds at once would bury the tasks' own lines."""


def _launch_for(agent: Agent, config: EnvironmentConfig) -> HarnessLaunch:
    """A known harness is set up with the task's tools, and a command is told of them."""
    # A container's loopback is its own, and the task may need any port of it.
    url = agent.url.replace("127.0.0.1", THIS_MACHINE, 1)
    told = agent.told and replace(agent.told, mcp_servers=config.mcp_servers)
    agent = relaunched(agent, url, told)
    if told:
        return agent.launch
    servers = [server.model_dump() for server in config.mcp_servers]
    extras = {
        "FULLPASS_MCP_SERVERS": json.dumps(servers) if servers else "",
        "FULLPASS_SKILLS_DIR": config.skills_dir,
    }
    stated = {name: value for name, value in extras.items() if value}
    return replace(agent.launch, environment={**agent.launch.environment, **stated})


def _is_node_script(program: Path) -> bool:
    with program.open("rb") as content:
        first = content.readline(256)
    return first.startswith(b"#!") and b"node" in first


def _packages_of(script: Path) -> Sequence[Path]:
    """Its npm package and those that it needs. Their neighbours may take gigabytes."""
    own = next((top for top in script.parents if (top / "package.json").is_file()), None)
    if own is None:
        return [script]
    packages = [own]
    for package in packages:
        manifest = json.loads((package / "package.json").read_bytes())
        for kind in ("dependencies", "optionalDependencies", "peerDependencies"):
            for name in manifest.get(kind, ()):
                places = (top / "node_modules" / name for top in (package, *package.parents))
                found = next((each for each in places if (each / "package.json").is_file()), None)
                if found and found not in packages:
                    packages.append(found)
    return [package for package in packages if not set(package.parents) & set(packages)]


def _described(entry: LayerEntry) -> bytes:
    """With no time, unless that has to stand for contents that are too large to read."""
    if not (header := entry.header):
        return ascii(entry.path).encode()
    facts = header.type, header.mode, header.uid, header.gid, header.size, header.linkname
    acls = {name: value for name, value in header.pax_headers.items() if "xattr" in name}
    return ascii(
        (entry.path, facts, acls, header.size > _LARGEST_REDACTED and header.mtime)
    ).encode()


def _redacted(layer: Path, secrets: Secrets) -> Path:
    target = layer.with_name("redacted.tar.gz")
    with tarfile.open(layer, "r|gz") as old, tarfile.open(target, "w:gz", compresslevel=1) as new:
        for header in old:
            content = old.extractfile(header) if header.isreg() else None
            if content and header.size <= _LARGEST_REDACTED:
                clean = secrets.out_of_file(content.read())
                content, header.size = BytesIO(clean), len(clean)
            new.addfile(header, content)
    return target
