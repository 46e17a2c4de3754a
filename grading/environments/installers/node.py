"""Node with a task's own npm packages, installed once and linked into each project."""

import json
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.task_folder import read_npm_lock
from fullpass_formats.benchmarks.task_settings import Environment
from fullpass_formats.benchmarks.tasks import Task
from grading.cache import key_of
from grading.environments.installers.chromium import find_chromium
from grading.environments.installers.npm import Installer, Json, Node
from grading.environments.installers.runtime import Runtime
from grading.environments.installers.tools import install_from_conda_forge
from grading.environments.store import Store
from grading.faults import BuildFailed, EnvironmentFailed, EnvironmentUnavailable, NodeUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import SYSTEM_PATH, Sandbox
from grading.sandbox.execution import run
from grading.sandbox.scratch import remove_tree

# Where Playwright looks within a browser's folder. It has renamed these between releases.
_PROGRAMS = {
    "chromium": ("chrome-linux/chrome", "chrome-linux64/chrome", "chrome-linux-arm64/chrome"),
    "chromium-headless-shell": (
        "chrome-linux/headless_shell",
        "chrome-headless-shell-linux64/chrome-headless-shell",
        "chrome-headless-shell-linux-arm64/chrome-headless-shell",
    ),
}
# There is no GPU in the sandbox, and each test's new page would otherwise start a spare renderer
# and replace its first frame.
_LAUNCHER = """#!/bin/sh
unused=SpareRendererForSitePerProcess,RenderDocument,ProactivelySwapBrowsingInstance
for flag; do
    shift
    case $flag in
        --disable-features=*) flag=$flag,$unused ;;
    esac
    set -- "$@" "$flag"
done
exec {chromium} --disable-gpu "$@"
"""


def uses_playwright(modules: Path) -> bool:
    return _browser_list(modules).is_file()


def offer_chromium(chromium: Path, modules: Path, folder: Path) -> dict[str, str]:
    """Write launchers into `folder`, and return the variables that lead Playwright to them."""
    for browser in json.loads(_browser_list(modules).read_bytes())["browsers"]:
        for program in _PROGRAMS.get(browser["name"], ()):
            home = f"{browser['name'].replace('-', '_')}-{int(browser['revision'])}"
            launcher = folder / home / program
            launcher.parent.mkdir(parents=True, exist_ok=True)
            launcher.write_text(_LAUNCHER.format(chromium=shlex.quote(str(chromium))))
            launcher.chmod(0o755)
    return {
        "PLAYWRIGHT_BROWSERS_PATH": str(folder),
        "PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS": "1",
    }


def _browser_list(modules: Path) -> Path:
    return modules / "playwright-core/browsers.json"


_SCRIPT_SECONDS = 1200
_KEPT_LOG_CHARACTERS = 8000
_COMPILER_TOOLS = ("make", "g++", "python3")
_SYSTEM_HEADERS = Path("/usr/include")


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
        sandbox.chown(launchers)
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


def install_packages(
    environment: Environment,
    lock: Json | None,
    sandbox: Sandbox,
    node: Node,
    options: GradingOptions,
) -> Path:
    """Return a new node_modules folder. Only the download sees the network, and runs no script."""
    files: dict[str, Json] = {"package.json": {"dependencies": environment.npm}}
    if lock is not None:
        files["package-lock.json"] = lock
    log: list[str] = []
    try:
        modules = Installer(sandbox, node, options).install(files, log.append)
    except BuildFailed as fault:
        # No submission chose these packages, so the failure is not a submission's.
        detail = "\n".join([str(fault), *log])[-_KEPT_LOG_CHARACTERS:]
        raise EnvironmentFailed("The task's npm packages did not install.", detail) from fault
    modules.mkdir(exist_ok=True)
    for name in environment.install_scripts:
        _run_scripts(name, modules, sandbox, node, options)
    return modules


def missing_compiler_tools(node: Node) -> list[str]:
    """What node-gyp needs to compile a package with no network, and this machine lacks."""
    missing = [tool for tool in _COMPILER_TOOLS if not shutil.which(tool, path=SYSTEM_PATH)]
    return missing if (_headers(node) / "node_api.h").is_file() else [*missing, "Node's headers"]


def _run_scripts(
    name: str, modules: Path, sandbox: Sandbox, node: Node, options: GradingOptions
) -> None:
    installed = json.loads((modules.parent / "package-lock.json").read_bytes())["packages"]
    places = [path for path in installed if f"/{path}".endswith(f"/node_modules/{name}")]
    if not places:
        message = f'"install_scripts" names {name}, which is not among the installed packages.'
        raise EnvironmentFailed(message)
    package: Path = modules.parent / places[0]
    is_addon = (package / "binding.gyp").is_file()
    if is_addon and (missing := missing_compiler_tools(node)):
        raise EnvironmentUnavailable(f"Compiling {name} needs {', '.join(missing)}.")
    if not (is_addon and len(places) == 1):
        _rebuild(name, modules, sandbox, node)
        return
    # Compiling takes minutes, and many environments differ only in their other packages.
    key = key_of("addon", name, installed[places[0]].get("integrity") or places, *node.versions())

    def compile_it() -> Path:
        _rebuild(name, modules, sandbox, node)
        return package

    with Store(sandbox, options) as store:
        if (compiled := store.copy_of(key, compile_it)) != package:
            shutil.copytree(compiled, package, symlinks=True, dirs_exist_ok=True)
            sandbox.chown(package)


def _rebuild(name: str, modules: Path, sandbox: Sandbox, node: Node) -> None:
    command = node.command(["npm", "rebuild", "--foreground-scripts", name], modules.parent)
    include = _headers(node).parent
    headers = [folder for folder in (_SYSTEM_HEADERS, include) if folder.is_dir()]
    variables = {
        "npm_config_nodedir": str(include.parent),
        "npm_config_build_from_source": "true",
        # conda's Node keeps the headers of libuv and OpenSSL beside its own folder, not in it.
        "CPATH": str(include),
        # Optimising SQLite takes minutes, which no test wins back. Warnings would bury an error.
        "CFLAGS": "-O0 -w",
        "CXXFLAGS": "-O0 -w",
    }
    command = replace(
        command,
        readable=[*command.readable, *headers],
        environment={**command.environment, **variables},
    )
    result = run(sandbox, command, _SCRIPT_SECONDS)
    if not result.ok:
        raise EnvironmentFailed(
            f"The install script of {name} failed. It runs with no network.",
            result.output[-_KEPT_LOG_CHARACTERS:],
        )


def _headers(node: Node) -> Path:
    return node.program.parent.parent / "include/node"
