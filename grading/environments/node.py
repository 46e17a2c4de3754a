"""Node with a task's own npm packages, installed once and linked into each project."""

import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.task_folder import read_npm_lock
from fullpass_formats.benchmarks.task_settings import Environment
from fullpass_formats.benchmarks.tasks import Task
from grading.browser.locate import find_chromium
from grading.build.manifest import Json
from grading.build.node import Node
from grading.cache import key_of
from grading.environments.node_packages import install_packages
from grading.environments.playwright_browsers import offer_chromium, uses_playwright
from grading.environments.runtime import Runtime
from grading.environments.store import Store
from grading.environments.tools import install_from_conda_forge
from grading.faults import NodeUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import remove_tree


def node_runtime(task: Task, store: Store, sandbox: Sandbox, options: GradingOptions) -> Runtime:
    environment = task.environment
    assert environment is not None
    assert environment.node, "The environment names a Node."
    node = _node_from(environment.node, store, sandbox)
    base = node.command([], sandbox.scratch)
    variables = dict(base.environment)
    programs = Path(variables.pop("PATH").partition(":")[0])
    runtime = Runtime(tuple(base.readable), (programs,), variables, node=node.program)
    if not environment.npm:
        return runtime

    lock = read_npm_lock(task)
    packages = sorted(environment.npm.items())
    key = key_of("npm packages", node.versions(), packages, environment.install_scripts, lock)
    entry = store.use(key, partial(_build, environment, lock, sandbox, node, options))
    modules = store.share(entry) / "node_modules"
    runtime += Runtime(
        (entry,),
        (modules / ".bin",),
        additions=(partial(_link, frozenset(environment.npm), modules),),
    )
    if uses_playwright(modules):
        chromium, launchers = find_chromium(options), sandbox.new_folder()
        variables = offer_chromium(chromium, modules, launchers)
        sandbox.hand_over(launchers)
        runtime += Runtime((chromium.parent, launchers), variables=variables)
    return runtime


def _node_from(least: str, store: Store, sandbox: Sandbox) -> Node:
    """The machine's Node if it is new enough, and else that version from conda-forge."""
    with suppress(NodeUnavailable):
        node = Node(sandbox)
        if _numbers(node.versions()[0]) >= _numbers(least):
            return node
    entry = store.use(key_of("node", least), partial(_download, least))
    return Node(sandbox, entry / "prefix/bin/node")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.removeprefix("v").partition("-")[0].split(".")]


def _download(version: str, entry: Path) -> None:
    install_from_conda_forge("Node", "nodejs", version, entry / "prefix")


def _build(
    environment: Environment,
    lock: Json | None,
    sandbox: Sandbox,
    node: Node,
    options: GradingOptions,
    entry: Path,
) -> None:
    # It is made in the scratch folder, since the sandbox's user may be unable to reach the store.
    modules = install_packages(environment, lock, sandbox, node, options)
    subprocess.run(["mv", modules, entry], capture_output=True, check=True)


def _link(named: frozenset[str], modules: Path, project: Path) -> None:
    """Give the project a node_modules of links, as pnpm does.

    Tools such as Vite keep their caches in that folder, so it has to be writable while the
    packages themselves are not. Of the app's own packages, only those that the task has `named`
    are replaced: the others may be there in a version that the app needs.
    """
    _make_folder(project / "node_modules")
    for entry in modules.iterdir():
        packages = [entry]
        if entry.name.startswith("@") or entry.name == ".bin":
            _make_folder(project / "node_modules" / entry.name)
            packages = list(entry.iterdir())
        for package in packages:
            link = project / package.relative_to(modules.parent)
            if link.is_dir() and not link.is_symlink():
                if str(package.relative_to(modules)) not in named:
                    continue
                remove_tree(link)
            link.unlink(missing_ok=True)
            link.symlink_to(package)


def _make_folder(folder: Path) -> None:
    """Whatever else a submission has put at this path is removed, and no link is followed."""
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        folder.mkdir()
