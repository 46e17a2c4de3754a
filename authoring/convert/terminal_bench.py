"""Write Terminal-Bench 1 tasks as Harbor tasks."""

import re
import shutil
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, PositiveFloat

from authoring.convert.converter import (
    Converter,
    HarborConverter,
    LeftOut,
    Request,
    write_harbor_task,
)
from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, EnvironmentConfig
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, Prose, validated
from fullpass_formats.text_files import read_text

_TASK_FILE, _COMPOSE_FILE, _TEST_SCRIPT = "task.yaml", "docker-compose.yaml", "run-tests.sh"
_NOT_FOR_THE_AGENT = ("tests", "solution.sh", "solution.yaml", _TEST_SCRIPT, _TASK_FILE)
# Terminal-Bench fills these in with the names and log folders of one trial. Harbor has its own.
_PER_TRIAL = "${T_BENCH_"
_AGENTS_CONTAINER = "${T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME}"
_IDLE = ["sh", "-c", "sleep infinity"]
_COPY = re.compile(r"^\s*(?:COPY|ADD)\s+(.*)", re.IGNORECASE | re.MULTILINE)
_VERIFIER = f"""\
#!/bin/bash
# The task's own script decides the reward, and pytest's report names the criteria.
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml=/logs/verifier/junit.xml"
if bash /tests/{_TEST_SCRIPT}; then reward=1; else reward=0; fi
echo $reward > /logs/verifier/reward.txt
"""
_SETTINGS = {
    "name": "Terminal-Bench 1",
    "description": "Terminal-Bench's tasks (tbench.ai), each graded by its own tests.",
    "criteria": "public",
    "caveats": [
        "The tests run in a shell of their own, as under Harbor. Terminal-Bench 1 ran those of a "
        "few tasks in the agent's terminal."
    ],
}


class _Task(Document):
    instruction: Prose
    parser_name: str = "pytest"
    max_agent_timeout_sec: PositiveFloat = 360
    max_test_timeout_sec: PositiveFloat = 60
    author_name: str = ""
    difficulty: str = ""
    category: str = ""
    tags: list[str] = []


class _Compose(Document):
    model_config = ConfigDict(extra="allow")
    services: dict[str, dict[str, Any]]


class _Keystrokes(Document):
    command: str
    append_enter: bool = True


class _Typed(Document):
    commands: list[_Keystrokes]


def open_terminal_bench(request: Request) -> Converter | None:
    """The source is a checkout, a folder of tasks or one task."""
    for pattern in (".", "*", "tasks/*", "original-tasks/*"):
        if files := sorted(request.source.resolve().glob(f"{pattern}/{_TASK_FILE}")):
            return TerminalBench({file.parent.name: file.parent for file in files})
    return None


class TerminalBench(HarborConverter):
    def __init__(self, folders: dict[str, Path]) -> None:
        self.settings, self.task_ids, self._folders = _SETTINGS, list(folders), folders

    def write_case(self, task_id: str, case: Path) -> None:
        try:
            _write_task(self._folders[task_id], case)
        except InvalidInput as refusal:
            raise LeftOut(str(refusal.problems[0]), str(refusal)) from None


def _write_task(source: Path, case: Path) -> None:
    task = validated(_Task, _read_yaml(source / _TASK_FILE), _TASK_FILE)
    if task.parser_name != "pytest":
        raise LeftOut(f'Its results need the parser "{task.parser_name}". Only pytest is read.')
    if (source / "tests/test.sh").exists():
        raise LeftOut("It has a tests/test.sh, which is the name that Harbor gives the verifier.")
    scripts = {"tests/test.sh": _VERIFIER, f"tests/{_TEST_SCRIPT}": _script(source / _TEST_SCRIPT)}
    if solution := _solution(source):
        scripts["solution/solve.sh"] = solution
    if (source / "tests").is_dir():
        _copy(source / "tests", case / "tests")
    metadata = {"author_name", "difficulty", "category", "tags"}
    config = {
        "metadata": task.model_dump(include=metadata, exclude_defaults=True),
        "agent": {"timeout_sec": task.max_agent_timeout_sec},
        "verifier": {"timeout_sec": task.max_test_timeout_sec},
        "environment": _write_environment(source, case / "environment"),
    }
    write_harbor_task(case, task.instruction, config, scripts)


def _read_yaml(file: Path) -> Any:
    try:
        return yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        message = f"This is not valid YAML: {error}"
        raise InvalidInput.because("invalid_yaml", message, file.name) from None


def _script(file: Path) -> str:
    """Terminal-Bench gives each script to bash, whatever its first line says."""
    return "#!/bin/bash\n" + read_text(file).removeprefix("#!/bin/bash\n")


def _solution(source: Path) -> str | None:
    """A solution.yaml is typed into a terminal. One with bare keystrokes makes no script."""
    if (file := source / "solution.sh").exists():
        return _script(file)
    if (file := source / "solution.yaml").exists():
        typed = validated(_Typed, {"commands": _read_yaml(file)}, file.name).commands
        if all(each.append_enter for each in typed):
            return "".join(f"{line}\n" for line in ("#!/bin/bash", *(e.command for e in typed)))
    return None


def _write_environment(source: Path, folder: Path) -> dict[str, Any]:
    """Returns task.toml's table. A Compose file is written only for what that cannot say."""
    compose = validated(_Compose, _read_yaml(source / _COMPOSE_FILE), _COMPOSE_FILE)
    names = {service.get("container_name"): name for name, service in compose.services.items()}
    if not (main := compose.services.pop(names.get(_AGENTS_CONTAINER, "client"), None)):
        raise LeftOut(f'Its {_COMPOSE_FILE} has no service "client" for the agent to work in.')
    main, settings = _portable(main), dict[str, Any]()
    main.pop("container_name", None)
    image, build = main.pop("image", None), main.pop("build", None)
    _copy_files(source, folder, {"context": build} if isinstance(build, str) else build or {})
    if image and not build:
        settings["docker_image"] = image
    settings["env"] = _variables(main.pop("environment", [])) | {"TEST_DIR": "/tests"}
    if workdir := main.pop("working_dir", None):
        settings["workdir"] = workdir
    limits = main.pop("deploy", {}).get("resources", {}).get("limits", {})
    if memory := limits.get("memory"):
        sized = validated(EnvironmentConfig, {"memory": memory}, _COMPOSE_FILE)
        settings["memory_mb"] = sized.memory_mb
    if main.get("command") == _IDLE:
        del main["command"]
    if main or compose.services:
        others = {name: _portable(service) for name, service in compose.services.items()}
        document = compose.model_dump() | {"services": {MAIN_SERVICE: main, **others}}
        document.pop("version", None)
        text = yaml.safe_dump(document, sort_keys=False)
        if _PER_TRIAL in text:
            raise LeftOut(f"Its {_COMPOSE_FILE} needs a variable that only Terminal-Bench sets.")
        (folder / _COMPOSE_FILE).write_text(text, encoding="utf-8")
    return settings


def _portable(service: dict[str, Any]) -> dict[str, Any]:
    """Without what names one trial, or takes a port of the host, so that trials can overlap."""
    kept = {key: value for key, value in service.items() if key != "ports"}
    for key in {"volumes", "environment"} & kept.keys():
        if isinstance(kept[key], list):
            kept[key] = [each for each in kept[key] if _PER_TRIAL not in str(each)]
    for key in ("image", "container_name"):
        if _PER_TRIAL in kept.get(key, ""):
            del kept[key]
    return {key: value for key, value in kept.items() if value != []}


def _variables(given: list[str] | dict[str, Any]) -> dict[str, str]:
    """A name with no value would take the host's, so it is dropped."""
    if isinstance(given, list):
        given = dict(each.split("=", 1) for each in given if "=" in each)
    return {name: str(value) for name, value in given.items() if value is not None}


def _copy_files(source: Path, folder: Path, build: dict[str, Any]) -> None:
    """Harbor builds `folder` itself, so the agent's build context is laid over the other files."""
    context = source / build.get("context", ".")
    dockerfile = context / build.get("dockerfile", "Dockerfile")
    if not dockerfile.resolve().is_relative_to(source):
        raise LeftOut("Its image is built from files outside the task's folder.")
    if build.keys() - {"context", "dockerfile"}:
        raise LeftOut(f"Its build has settings that Harbor has no place for: {', '.join(build)}.")
    folder.mkdir()
    for file in source.iterdir():
        if file.name not in (*_NOT_FOR_THE_AGENT, _COMPOSE_FILE) and file != context:
            _copy(file, folder / file.name)
    if not build:
        return
    named = _named_by(read_text(dockerfile), context)
    for file in named if context == source else context.iterdir():
        _copy(file, folder / file.relative_to(context))
    _copy(dockerfile, folder / "Dockerfile")


def _named_by(dockerfile: str, context: Path) -> list[Path]:
    """The files of the tests or the solution that an image takes. The rest of those stay hidden."""
    lines = _COPY.findall(dockerfile.replace("\\\n", " "))
    words = (word for line in lines for word in re.findall(r'[^\s",]+', line.strip("[] "))[:-1])
    paths = (word.removeprefix("./").strip("/") for word in words if ".." not in word)
    return [
        file
        for path in paths
        if path.partition("/")[0] in _NOT_FOR_THE_AGENT
        for file in context.glob(path)
    ]


def _copy(source: Path, target: Path) -> None:
    """A link stays a link, so that no file from elsewhere on this machine enters a task."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        target.unlink(missing_ok=True)
        shutil.copy(source, target, follow_symlinks=False)
