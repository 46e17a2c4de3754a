"""The user's copy of SWE-bench's harness, which holds each task's versions, commands and parser.

The package is never imported, because importing it needs Docker's client and `datasets`.
"""

import ast
import runpy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from authoring.convert.converter import LeftOut
from authoring.convert.swe_bench.instances import Instance
from fullpass_formats.problems import InvalidInput

_HOW = (
    "Run `git clone --depth 1 --branch v4.1.0 https://github.com/SWE-bench/SWE-bench`, "
    "and give that folder as --swebench."
)


class SweBenchPackage:
    def __init__(self, folder: Path | None, needs_versions: bool) -> None:
        self._package = package = _find_package(folder)
        constants = package / "harness/constants"
        needed = (constants / "python.py", package / "harness/log_parsers/python.py")
        if not all(map(Path.is_file, (*needed, constants / "__init__.py"))):
            message = f"This is not a version of SWE-bench that has its install steps. {_HOW}"
            raise InvalidInput.because("missing_package", message, str(package))
        if needs_versions and not (package / "resources/swebench-og").is_dir():
            message = f"This copy lacks the frozen package versions, as PyPI's does. {_HOW}"
            raise InvalidInput.because("missing_package", message, str(package))
        self._specs = runpy.run_path(str(needed[0]))["MAP_REPO_VERSION_TO_SPECS_PY"]
        self._parsers = needed[1].read_text(encoding="utf-8")
        shared = ast.parse((constants / "__init__.py").read_bytes())
        self._statuses = ast.unparse(_statement(shared, "TestStatus"))
        endings = _statement(shared, "NON_TEST_EXTS")
        assert isinstance(endings, ast.Assign)
        # Files of a test patch with these endings are data, and are not given to the runner.
        self.data_endings: tuple[str, ...] = tuple(ast.literal_eval(endings.value))

    def specification(self, instance: Instance) -> dict[str, Any]:
        """Its "install", "pre_install", "eval_commands" and "test_cmd"."""
        if not (found := self._specs.get(instance.repo, {}).get(instance.version)):
            raise LeftOut(
                f"The harness has no Python steps for {instance.repo} {instance.version}."
            )
        return dict(found)

    def frozen_environment(self, instance: Instance) -> list[Any]:
        """The dependencies in the environment.yml from which the official image was built."""
        repository, _, number = instance.instance_id.rpartition("-")
        file = self._package / "resources/swebench-og" / repository / number / "environment.yml"
        if not file.is_file():
            raise LeftOut("The harness has no frozen package versions for it.")
        return list(yaml.load(file.read_bytes(), yaml.SafeLoader)["dependencies"])

    def log_parser(self, instance: Instance) -> str:
        """The harness's parsers as a self-contained file, so that workers need no harness."""
        lines = [
            line for line in self._parsers.splitlines() if not line.startswith("from swebench")
        ]
        return "\n".join(
            [
                "# Copied from SWE-bench's harness by `fullpass benchmark convert`.",
                f"from enum import Enum\n\nTestSpec = object\n\n\n{self._statuses}\n\n",
                *lines,
                "\n\ndef parse(log):",
                f"    return MAP_REPO_TO_PARSER_PY[{instance.repo!r}](log, None)\n",
            ]
        )


def _find_package(folder: Path | None) -> Path:
    if folder:
        return folder / "swebench" if (folder / "swebench").is_dir() else folder
    if (installed := find_spec("swebench")) and installed.origin:
        return Path(installed.origin).parent
    message = f"Each task's versions and commands come from SWE-bench's harness. {_HOW}"
    raise InvalidInput.because("missing_package", message)


def _statement(module: ast.Module, name: str) -> ast.stmt:
    for statement in module.body:
        if isinstance(statement, ast.ClassDef) and statement.name == name:
            return statement
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return statement
    raise InvalidInput.because("missing_package", f"This SWE-bench has no {name}. {_HOW}")
