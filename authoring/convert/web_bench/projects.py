"""Write one project of a Web-Bench checkout as a task's folder."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from authoring.convert.converter import write_json
from fullpass_formats.benchmarks.task_settings import NPM_LOCK_FILE, TASK_FILE
from fullpass_formats.files.trees import Tree, read_tree, write_tree
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, Prose, validated
from fullpass_formats.text_files import parse_json, read_json, read_text
from grading.build.lock_files import Graph, npm_lock

SECONDS = 1800
# Playwright stops itself this long before the limit, so that it still writes its report.
_MARGIN_SECONDS = 240
_PREFACE = (
    "The app is in the folder src/, and the paths below are relative to it. Changes outside src/ "
    "are not kept. Carry out these requests in order; the finished app has to meet all of them."
)
# What Web-Bench's own evaluator sets, besides the app's folder.
_VARIABLES = {"EVAL": "true", "IS_EVAL_PRODUCTION": "true", "EVAL_PROJECT_PORT": "3211"}
# Install scripts run only for these. Other packages bring their programs ready-built.
_NEED_INSTALL_SCRIPTS = ("sqlite3",)
_INIT_SPEC = "init.spec.js"
_TEST_FOLDERS = ("test/", "test-utils/")
_NOT_COPIED = re.compile(r"(src|src-init|eval)/.*|tasks\.(yml|jsonl)|(?i:readme\.md)|\.\w+ignore")
_LIBRARY_PATH = b"../../../libraries/"
# Repeats the checkout's layout in the sandbox's home, for specs that import by that path.
_INTO_CHECKOUT = (
    'mkdir ~/projects && cp -a . ~/projects/app && ln -s "$PWD/libraries" ~ && cd ~/projects/app'
)
_INSTALLS = re.compile(r"\bnpm (i|install)\b")


class _Evaluation(Document):
    stable: bool = False


class PackageJson(Document):
    name: str = ""
    scripts: dict[str, str] = {}
    dependencies: dict[str, str] = {}
    dev_dependencies: dict[str, str] = {}
    eval: _Evaluation = _Evaluation()

    @property
    def needs(self) -> dict[str, str]:
        return self.dev_dependencies | self.dependencies


class _Request(Document):
    id: Prose
    description: Prose


@dataclass(frozen=True)
class SharedSetup:
    """What the projects of one checkout share."""

    node: str
    # Each helper library's folder, by the name that specs import it under.
    libraries: dict[str, Path]
    # The locked packages of each project, by its folder's name.
    graphs: dict[str, Graph]


def read_package(folder: Path) -> PackageJson:
    name = f"{folder.parent.name}/{folder.name}/package.json"
    return validated(PackageJson, read_json(folder / "package.json", name), name)


def write_case(project: Path, workspace: SharedSetup, case: Path) -> None:
    """Raises InvalidInput, with the cause, for a project that cannot become a task."""
    package, files = read_package(project), read_tree(project)
    if _INSTALLS.search(package.scripts.get("init", "")):
        message = "Its tests install the app's own packages first, and have no network here."
        raise InvalidInput.because("needs_network", message)
    requests = _read_requests(project)
    specs = [f"{request.id}.spec.js" for request in requests]
    # Web-Bench always runs this one, also in projects that have no init request.
    if f"test/{_INIT_SPEC}" in files and _INIT_SPEC not in specs:
        specs.insert(0, _INIT_SPEC)
    if missing := [spec for spec in specs if f"test/{spec}" not in files]:
        raise InvalidInput.because("not_found", f"It has no test/{missing[0]}.")
    if (graph := workspace.graphs.get(project.name)) is None:
        raise InvalidInput.because("not_found", "The checkout's lock file does not list it.")
    libraries = _libraries_of(package, workspace)

    tests = {path: file for path, file in files.items() if path.startswith(_TEST_FOLDERS)}
    setup = {p: file for p, file in files.items() if not (p in tests or _NOT_COPIED.fullmatch(p))}
    starting = _below("src", project / "src-init") | _below("src/assets", project / "assets")
    write_tree(setup | starting, case / "project")
    write_tree(_below("src", project / "src"), case / "solution")
    needs_layout = any(_LIBRARY_PATH in file.read_bytes() for file in tests.values())
    for folder in libraries.values():
        tests |= _below(f"libraries/{folder.name}", folder)
    write_tree(tests, case / "hidden")

    texts = [_PREFACE, *(f"{request.id}: {request.description.strip()}" for request in requests)]
    write_json(case / "user_queries.json", [{"text": text} for text in texts])
    write_json(case / NPM_LOCK_FILE, npm_lock(graph, "pnpm-lock.yaml"))
    versions = {name: pin.version for name, pin in sorted(graph.app.needs.items())}
    settings = {
        "environment": {
            "node": workspace.node,
            "npm": versions,
            "install_scripts": [name for name in _NEED_INSTALL_SCRIPTS if name in versions],
        },
        "tests": {
            "command": _command(package, libraries, needs_layout),
            "seconds": SECONDS,
            "unit": "file",
            "fail_to_pass": specs,
            "variables": _VARIABLES,
            "protected": ["*"],
            "editable": ["src/*"],
        },
    }
    write_json(case / TASK_FILE, settings)


def _command(package: PackageJson, libraries: dict[str, Path], needs_layout: bool) -> str:
    """The evaluator's steps for the last request: init, build, and the specs of every request."""
    steps = []
    for name, folder in libraries.items():
        link = Path("node_modules", name)
        target = f'"$PWD"/libraries/{shlex.quote(folder.name)}'
        steps += [f"mkdir -p {shlex.quote(str(link.parent))}"]
        steps += [f"ln -s {target} {shlex.quote(str(link))}"]
    steps += [_INTO_CHECKOUT] if needs_layout else []
    steps += ['export EVAL_PROJECT_ROOT="$PWD/src" PLAYWRIGHT_JUNIT_OUTPUT_FILE="$FULLPASS_REPORT"']
    steps += [f"npm run {script}" for script in ("init", "build") if package.scripts.get(script)]
    milliseconds = 1000 * (SECONDS - _MARGIN_SECONDS)
    # A task is given one core, and some specs allow a click only half a second.
    flags = f"--reporter=list,junit --workers=1 --global-timeout={milliseconds}"
    return " && ".join([*dict.fromkeys(steps), f"playwright test {flags}"])


def _libraries_of(package: PackageJson, workspace: SharedSetup) -> dict[str, Path]:
    """The helper libraries that a package needs, with those that they need."""
    found: dict[str, Path] = {}
    pending = [package]
    for needer in pending:
        for name, version in needer.needs.items():
            if version.startswith("workspace:") and name not in found:
                if name not in workspace.libraries:
                    raise InvalidInput.because("not_found", f"The checkout has no library {name}.")
                found[name] = workspace.libraries[name]
                pending.append(read_package(found[name]))
    return found


def _read_requests(project: Path) -> list[_Request]:
    """As in Web-Bench's evaluator, tasks.yml wins where there are both."""
    entries: Any
    if (file := project / "tasks.yml").exists():
        try:
            entries = yaml.load(read_text(file), Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            message = f"This is not valid YAML: {error}"
            raise InvalidInput.because("invalid_yaml", message, file.name) from None
    else:
        file = project / "tasks.jsonl"
        lines = enumerate(read_text(file).split("\n"), 1)
        entries = [parse_json(line, file.name, number) for number, line in lines if line.strip()]
    if not isinstance(entries, list) or not entries:
        raise InvalidInput.because("invalid_field", "This should list the requests.", file.name)
    return [
        validated(_Request, entry, file.name, f"Item {number}")
        for number, entry in enumerate(entries, 1)
    ]


def _below(prefix: str, folder: Path) -> Tree:
    files = read_tree(folder) if folder.is_dir() else {}
    return {f"{prefix}/{path}": file for path, file in files.items()}
