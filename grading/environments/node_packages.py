"""Install a Node environment's packages, and run the install scripts that its maintainer named."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks.task_settings import Environment
from grading.build.install import Installer
from grading.build.manifest import Json
from grading.build.node import Node
from grading.cache import key_of
from grading.environments.store import Store
from grading.faults import BuildFailed, EnvironmentFailed, EnvironmentUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import SYSTEM_PATH, Sandbox
from grading.sandbox.execution import run

_SCRIPT_SECONDS = 1200
_KEPT_LOG_CHARACTERS = 8000
_COMPILER_TOOLS = ("make", "g++", "python3")
_SYSTEM_HEADERS = Path("/usr/include")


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
    package = modules.parent / places[0]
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
            sandbox.hand_over(package)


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
