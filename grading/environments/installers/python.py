"""A virtual environment with a task's pinned packages, built by uv in a sandbox.

A package runs code of its own when it is compiled, and whenever its Python starts.
"""

import copy
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.task_settings import Environment
from grading.cache import key_of
from grading.environments.installers.interpreters import Interpreter, interpreter
from grading.environments.installers.npm import copy_authorities
from grading.environments.installers.runtime import Runtime
from grading.environments.installers.tools import INSTALL_SECONDS, find_uv
from grading.environments.store import Store
from grading.faults import EnvironmentFailed
from grading.sandbox.bubblewrap import GIB, Command, Mount, Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.proxy import address_of, allow_only
from grading.sandbox.scratch import remove_tree

# Where a task's setup command installs its project, since the shared environment is read-only.
INSTALLED = Path("/installed")
INSTALLED_VARIABLE = "FULLPASS_INSTALLED"
_FIND_INSTALLED = (
    f"import os, site, sys; site.addsitedir(os.environ.get({INSTALLED_VARIABLE!r}, "
    f"{str(INSTALLED)!r}) + '/lib/python%d.%d/site-packages' % sys.version_info[:2])\n"
)
_PYPI = ("https://pypi.org", "https://files.pythonhosted.org")
_URL = re.compile(r"""https?://[^\s"',]+""")
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_CREDENTIAL = re.compile("USERNAME|PASSWORD|TOKEN")
# Environments for machine learning are several times as large as a submission may be.
_DISK_BYTES = 64 * GIB


def python_runtime(environment: Environment, store: Store, sandbox: Sandbox) -> Runtime:
    assert environment.python, "The environment names a Python."
    python = interpreter(environment.python, store)
    pins = sorted(environment.pip)
    key = key_of("python packages", str(python.program), pins, environment.pip_dependencies)
    venv = store.use(key, partial(_build, python, environment, sandbox))
    installed = {path.name.partition(".")[0] for path in _site_packages(venv).iterdir()}
    return Runtime(
        readable=(*python.readable, store.share(venv)),
        programs=(venv / "bin",),
        variables={"VIRTUAL_ENV": str(venv)},
        modules=frozenset({*installed, *sys.stdlib_module_names, "pytest", "_pytest"}),
    )


def _site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/*/site-packages"))


def _build(python: Interpreter, environment: Environment, sandbox: Sandbox, venv: Path) -> None:
    name, uv = f"The task's environment for Python {environment.python}", find_uv()
    shell = _Shell(sandbox, venv, [*python.readable, Path(uv)])
    _require(
        shell.run([uv, "venv", "--no-project", "--python", str(python.program), str(venv)]),
        f"{name} could not be made.",
    )
    if environment.pip:
        install = [uv, "pip", "install", "--python", f"{venv}/bin/python", "--link-mode", "copy"]
        install += [*([] if environment.pip_dependencies else ["--no-deps"]), *environment.pip]
        # Wheels run nothing as they are installed, so only they get the index's password.
        if not (result := shell.download([*install, "--no-build"], with_passwords=True)).ok:
            result = shell.download(install, with_passwords=False)
        _require(result, f"{name} could not be built: its packages did not install.")
    # Tasks cannot write bytecode here. Some packages hold files that are not meant to compile.
    finish = (
        f"cd lib/*/site-packages && printf %s {shlex.quote(_FIND_INSTALLED)} > zz_fullpass.pth && "
        f'{{ {shlex.quote(str(venv))}/bin/python -m compileall -q -x /tests/ "$PWD" || true; }}'
    )
    _require(shell.run(["sh", "-c", finish]), f"{name} could not be made.")
    if shell.folder != venv:
        subprocess.run(["mv", "-T", shell.folder, venv], capture_output=True, check=True)


def _require(result: Completed, failure: str) -> None:
    if not result.ok:
        raise EnvironmentFailed(failure, result.output[-4000:])


class _Shell:
    """Its commands see a scratch folder at `venv`, since the store may be beyond their reach."""

    def __init__(self, sandbox: Sandbox, venv: Path, readable: Sequence[Path]) -> None:
        self._sandbox = copy.copy(sandbox)
        self._sandbox.limits = replace(sandbox.limits, disk_bytes=_DISK_BYTES)
        self.folder = sandbox.new_folder() if sandbox.enabled else venv
        self._command = Command(
            [],
            self.folder,
            readable=[*readable, *filter(Path.is_dir, [Path("/usr/include")])],
            mounts=[Mount(self.folder, venv)] * sandbox.enabled,
        )

    def run(self, arguments: Sequence[str]) -> Completed:
        return run(self._sandbox, replace(self._command, arguments=arguments), INSTALL_SECONDS)

    def download(self, arguments: Sequence[str], *, with_passwords: bool) -> Completed:
        """It reaches PyPI, and the hosts and folders that the worker's settings for uv name."""
        variables, config = _uv_settings(with_passwords)
        named = " ".join([*_PYPI, *variables.values(), config])
        links = re.split("[, ]", variables.get("UV_FIND_LINKS", "").replace("file://", ""))
        readable = [Path(link) for link in links if link.startswith("/") and Path(link).is_dir()]
        # Each install has its own, as uv's cache holds the addresses that it has fetched.
        work = self._sandbox.new_folder()
        (work / "uv.toml").write_text(config)
        self._sandbox.chown(work)
        variables |= {
            "TMPDIR": str(work),
            "UV_CACHE_DIR": str(work / "cache"),
            "UV_CONFIG_FILE": str(work / "uv.toml"),
        }
        if authorities := copy_authorities(self._sandbox):
            readable.append(authorities)
            variables["SSL_CERT_FILE"] = str(authorities)
        command = replace(
            self._command,
            arguments=arguments,
            readable=[*self._command.readable, *readable],
            writable=[work],
            environment=variables,
        )
        with allow_only(self._sandbox, set(map(address_of, _URL.findall(named)))) as proxy:
            result = run(self._sandbox, proxy.connect(command), INSTALL_SECONDS)
        remove_tree(work)
        refused = "".join(f"\nThe sandbox may not reach {host}." for host, _ in proxy.refused)
        return replace(result, output=result.output + refused)


def _uv_settings(with_passwords: bool) -> tuple[dict[str, str], str]:
    """The worker's variables for uv, but for those that name its own folders, and its uv.toml."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("UV_") and not name.endswith(("_DIR", "_FILE"))
    }
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [os.environ.get("UV_CONFIG_FILE", ""), f"{home}/uv/uv.toml", "/etc/uv/uv.toml"]
    config = next((file.read_text() for file in map(Path, files) if file.is_file()), "")
    if with_passwords:
        return variables, config
    public = {
        name: _USER_IN_URL.sub("", value)
        for name, value in variables.items()
        if not _CREDENTIAL.search(name)
    }
    return public, _USER_IN_URL.sub("", config)
