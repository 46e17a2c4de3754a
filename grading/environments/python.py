"""A virtual environment with a task's pinned packages, built by uv."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from fullpass_formats.benchmarks.task_settings import Environment
from grading.cache import key_of
from grading.environments.interpreters import interpreter
from grading.environments.runtime import Runtime
from grading.environments.store import Store
from grading.environments.tools import find_uv, run_tool

# Where a task's setup command installs its project, since the shared environment is read-only.
INSTALLED = Path("/installed")
INSTALLED_VARIABLE = "FULLPASS_INSTALLED"
_FIND_INSTALLED = (
    f"import os, site, sys; site.addsitedir(os.environ.get({INSTALLED_VARIABLE!r}, "
    f"{str(INSTALLED)!r}) + '/lib/python%d.%d/site-packages' % sys.version_info[:2])\n"
)


def python_runtime(environment: Environment, store: Store) -> Runtime:
    assert environment.python, "The environment names a Python."
    python = interpreter(environment.python, store)
    pins = sorted(environment.pip)
    key = key_of("python packages", str(python.program), pins, environment.pip_dependencies)
    venv = store.use(key, partial(_build, python.program, environment))
    installed = {path.name.partition(".")[0] for path in _site_packages(venv).iterdir()}
    return Runtime(
        readable=(*python.readable, store.share(venv)),
        programs=(venv / "bin",),
        variables={"VIRTUAL_ENV": str(venv)},
        modules=frozenset({*installed, *sys.stdlib_module_names, "pytest", "_pytest"}),
    )


def _site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/*/site-packages"))


def _build(program: Path, environment: Environment, venv: Path) -> None:
    uv, python = find_uv(), venv / "bin/python"
    name = f"The task's environment for Python {environment.python}"
    run_tool([uv, "venv", "--no-project", "--python", program, venv], f"{name} could not be made.")
    if environment.pip:
        # Copies, so that nothing done to uv's own cache can change the environment.
        flags = ["--link-mode", "copy", *([] if environment.pip_dependencies else ["--no-deps"])]
        run_tool(
            [uv, "pip", "install", "--python", python, *flags, *environment.pip],
            f"{name} could not be built: its packages did not install.",
        )
    packages = _site_packages(venv)
    (packages / "zz_fullpass.pth").write_text(_FIND_INSTALLED)
    # Tasks cannot write bytecode here. Some packages hold files that are not meant to compile.
    compile_all = [str(python), "-m", "compileall", "-q", "-x", "/tests/", str(packages)]
    subprocess.run(compile_all, cwd="/", capture_output=True, check=False)
