"""Recognise a checkout of Web-Bench, and read what its projects share."""

import re
from pathlib import Path

import yaml

from authoring.convert.converter import Converter, LeftOut, Request
from authoring.convert.web_bench.projects import SharedSetup, read_package, write_case
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import read_text
from grading.build.lock_files import read_pnpm_workspace

_LOCK_FILE = "common/config/rush/pnpm-lock.yaml"
# rush.json has comments, so it is not JSON.
_OLDEST_NODE = re.compile(r'^\s*"nodeSupportedVersionRange"\s*:\s*"[>=^~ ]*([0-9]+)', re.MULTILINE)
_SETTINGS = {
    "name": "Web-Bench, whole projects",
    "description": (
        "Web-Bench's projects (github.com/bytedance/web-bench, Apache-2.0). Each is one task that "
        "holds all of its requests, and is graded by its own Playwright specs."
    ),
    "criteria": "public",
    "caveats": [
        "This is not Web-Bench's pass@1, which grades after each request and counts those before "
        "the first failure. Here an agent gets all of a project's requests at once, only the "
        "finished app is graded, and each spec file is one criterion.",
        "Every project starts from its src-init folder, also where Web-Bench has the model write "
        "that folder in an init request.",
    ],
}


def open_web_bench(request: Request) -> Converter | None:
    projects = request.source / "projects"
    has_requests = any(projects.glob("*/tasks.yml")) or any(projects.glob("*/tasks.jsonl"))
    return WebBench(request.source) if has_requests else None


class WebBench(Converter):
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self.settings = _SETTINGS
        # The others are demonstrations and drafts, which Web-Bench leaves out too.
        self.task_ids = [
            folder.name for folder in _packages_in(checkout / "projects") if _is_stable(folder)
        ]
        if not self.task_ids:
            message = 'No project has "eval": {"stable": true} in its package.json.'
            raise InvalidInput.because("no_tasks", message, str(checkout))
        self._workspace = _read_workspace(checkout)

    def write_case(self, task_id: str, case: Path) -> None:
        try:
            write_case(self._checkout / "projects" / task_id, self._workspace, case)
        except InvalidInput as refusal:
            raise LeftOut(str(refusal.problems[0]), str(refusal)) from None

    def first_failure_command(self, task_id: str, command: str) -> str:
        return f"{command} --max-failures=1"


def _packages_in(parent: Path) -> list[Path]:
    return sorted(file.parent for file in parent.glob("*/package.json"))


def _is_stable(project: Path) -> bool:
    return read_package(project).eval.stable


def _read_workspace(checkout: Path) -> SharedSetup:
    if not (node := _OLDEST_NODE.search(read_text(checkout / "rush.json"))):
        message = 'There is no "nodeSupportedVersionRange", which says what Node the projects need.'
        raise InvalidInput.because("invalid_field", message, "rush.json")
    try:
        graphs = read_pnpm_workspace(read_text(checkout / _LOCK_FILE, _LOCK_FILE))
    except yaml.YAMLError as error:
        message = f"This is not valid YAML: {error}"
        raise InvalidInput.because("invalid_yaml", message, _LOCK_FILE) from None
    libraries = _packages_in(checkout / "libraries")
    return SharedSetup(
        node=node[1],
        libraries={read_package(folder).name: folder for folder in libraries},
        graphs={
            Path(path).name: graph
            for path, graph in graphs.items()
            if Path(path).parent.name == "projects"
        },
    )
