"""The harness's shell commands, for a sandbox with no root or for its own images. No network."""

import re
import shlex
from typing import Any

from authoring.convert.swe_bench.instances import Instance

_DJANGO, _SYMPY = "django/django", "sympy/sympy"
# These are imported straight from their folder, and installing them takes longer than their tests.
_NEED_NO_INSTALL = (_DJANGO, _SYMPY)
# Steps that change the image's system. The sandbox has a UTF-8 locale of its own.
_FOR_THE_IMAGE = re.compile(r"apt-get|/etc/|locale-gen|^export (LANG|LANGUAGE|LC_ALL)=")
_CHANGED_FILE = re.compile(r"^diff --git a/.* b/(.*)$", re.MULTILINE)


def setup_command(instance: Instance, specification: dict[str, Any]) -> str:
    if instance.repo in _NEED_NO_INSTALL:
        return ""
    # setuptools-scm would ask git for the version, and the project comes with no history.
    steps = [f"export SETUPTOOLS_SCM_PRETEND_VERSION={shlex.quote(f'{instance.version}.0')}"]
    steps += _usable(specification.get("pre_install", []))
    # Anything but an editable install would test a copy made before the submission's changes.
    install = re.sub(r"pip install \.", "pip install -e .", specification.get("install", ""))
    return "\n".join([*steps, install]).strip()


def suite_command(
    instance: Instance, specification: dict[str, Any], data_endings: tuple[str, ...]
) -> str:
    steps = ['export PYTHONPATH="$PWD"'] if instance.repo in _NEED_NO_INSTALL else []
    steps += _usable(specification.get("eval_commands", []))
    return "\n".join([*steps, _test_line(instance, specification, data_endings)])


def image_command(
    instance: Instance, specification: dict[str, Any], data_endings: tuple[str, ...]
) -> str:
    """As in the harness, the project is installed again, and the tests run even if that fails."""
    steps = ["source /opt/miniconda3/bin/activate", "conda activate testbed"]
    steps += specification.get("eval_commands", [])
    if install := specification.get("install"):
        # pip reads the second as "no build isolation", so it builds with what the image has.
        offline = "export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0"
        steps.append(f"({offline}\n{install}\n) > /tmp/install.log 2>&1")
    return "\n".join([*steps, _test_line(instance, specification, data_endings)])


def _test_line(
    instance: Instance, specification: dict[str, Any], data_endings: tuple[str, ...]
) -> str:
    targets = [
        path.removesuffix(".py").removeprefix("tests/").replace("/", ".")
        if instance.repo == _DJANGO
        else path
        for path in _CHANGED_FILE.findall(instance.test_patch)
        if not path.endswith(data_endings)
    ]
    runner = specification["test_cmd"]
    # tox only calls pytest here, and outside conda it loses the environment on the way.
    runner = "python -X dev -m pytest -rA" if runner.startswith("tox ") else runner
    return f"{runner} {shlex.join(targets)}"


def stopping_at_first_failure(instance: Instance, command: str) -> str:
    """The same tests run in the same order, since a test may fail alone and pass after others."""
    if "runtests.py" in command:
        return f"{command} --failfast"
    # sympy's log names no files, so a later file's test could replace the result of its namesake.
    if instance.repo == _SYMPY and len(_CHANGED_FILE.findall(instance.test_patch)) == 1:
        # Its runner has no such option, but prints results as they come. Only GNU sed has -u.
        names = "|".join(filter(str.isidentifier, instance.fail_to_pass))
        until_failure = shlex.quote(f"/^({names}) [EF]$/q")
        return f"{command} 2>&1 | {{ sed -uE {until_failure} && kill $$ || cat; }}"
    return f"{command} -x" if "pytest " in command else command


def _usable(steps: list[str]) -> list[str]:
    return [step for step in steps if not _FOR_THE_IMAGE.search(step)]
