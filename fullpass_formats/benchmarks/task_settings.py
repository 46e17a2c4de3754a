"""The shape of task.json: where a task's project comes from, and how it is run and tested."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from fullpass_formats.files.file_names import is_absolute, split
from fullpass_formats.schemas import Document, Name, Prose
from fullpass_formats.spelling import field_of

TASK_FILE = "task.json"
# Beside task.json. It pins what the "npm" packages of the environment depend on.
NPM_LOCK_FILE = "package-lock.json"
_PINNED = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?===?[\w.!+-]+( ?;.+)?")
# The keys of "tests" that name no hidden test and no file of the solution.
_PUBLIC_TEST_KEYS = ("seconds",)


def _inside(path: str) -> str:
    parts = split(path)
    if is_absolute(path) or ".." in parts:
        raise ValueError('should be a relative path with no ".." in it')
    return "/".join(parts) or "."


def _file(path: str) -> str:
    if (path := _inside(path)) == ".":
        raise ValueError("should name a file")
    return path


def _page(page: str) -> str:
    """The entry page, relative to the site's root. A server's route keeps its last slash."""
    page = page.strip()
    if "://" in page or ".." in split(page):
        raise ValueError('should be a page of the app, such as "admin.html" or "/login"')
    return page.lstrip("/")


def _version(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError('should be in quotes, because as a number "3.10" is 3.1')
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){0,2}", text := str(value).strip()):
        raise ValueError('should be a version number, such as "3.11"')
    return text


def _pinned(requirement: str) -> str:
    pin = re.sub(r"\s*(===?)\s*", r"\1", requirement.strip(), count=1)
    if not _PINNED.fullmatch(pin):
        raise ValueError('should name one package and its exact version, as in "pytest==8.3.4"')
    return pin


def _commit(commit: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit := commit.strip().lower()):
        raise ValueError("should be a full commit id, as `git rev-parse HEAD` prints it")
    return commit


def _each_once(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


RelativePath = Annotated[str, AfterValidator(_inside)]
FilePath = Annotated[str, AfterValidator(_file)]
Version = Annotated[str, BeforeValidator(_version)]
TestNames = Annotated[tuple[Prose, ...], AfterValidator(_each_once)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class _Section(Document):
    model_config = ConfigDict(extra="forbid")


class Repository(_Section):
    """A starting project that is one commit of a git repository."""

    # Absolute, or relative to the task's folder.
    path: Prose
    commit: Annotated[str, AfterValidator(_commit)]


class Environment(_Section):
    """What the tests run in. Tasks with equal environments share one."""

    # A container's image: its name in a registry, or a Dockerfile in the task's folder.
    image: Prose | None = None
    dockerfile: FilePath | None = None
    # The rest describe what the sandbox is given, where there is no image.
    python: Version | None = None
    pip: tuple[Annotated[str, AfterValidator(_pinned)], ...] = ()
    # False installs exactly the listed packages, for a list that `pip freeze` wrote.
    pip_dependencies: bool = True
    # The oldest version that will do.
    node: Version | None = None
    # Each package's version, as in the "dependencies" of a package.json.
    npm: dict[Prose, Prose] = {}
    # The packages whose install scripts may run.
    install_scripts: tuple[Prose, ...] = ()

    @model_validator(mode="after")
    def _names_its_languages(self) -> Self:
        if sum(map(bool, (self.image, self.dockerfile, self.python or self.node))) > 1:
            raise ValueError('should have one of "image", "dockerfile", and "python" or "node"')
        if self.pip and not self.python:
            raise ValueError('has "pip" packages, so it needs a "python" version')
        if (self.npm or self.install_scripts) and not self.node:
            raise ValueError('has npm packages, so it needs a "node" version')
        return self

    @property
    def is_container(self) -> bool:
        return bool(self.image or self.dockerfile)


class Suite(_Section):
    """How a task's own tests are run, and which of them count."""

    command: Prose
    seconds: Annotated[float, Field(gt=0, le=86_400)] = 600
    # Empty until `benchmark measure` has filled them in.
    fail_to_pass: TestNames = ()
    pass_to_pass: TestNames = ()
    # With "file", the two lists name test files, and a file passes when all of its tests do.
    unit: Literal["test", "file"] = "test"
    # Tests that the reference itself skips or marks as expected to fail.
    may_skip: TestNames = ()
    # A shell command that runs once in the untouched project, such as `pip install -e .`.
    setup: str = ""
    variables: dict[VariableName, str] = {}
    # A Python file in the task's folder whose `parse(log)` replaces the report file.
    log_parser: FilePath | None = None
    # Patterns of files to restore besides the usual ones, and of files never to restore.
    protected: tuple[Prose, ...] = ()
    editable: tuple[Prose, ...] = ()
    # False does not run the tests again, made to fail. Released tasks call this "canary".
    second_pass: bool = True
    canary: bool = True
    # Files of the project that the hidden tests replace with nothing.
    removed: tuple[FilePath, ...] = ()

    @model_validator(mode="after")
    def _lists_are_apart(self) -> Self:
        if both := set(self.fail_to_pass) & set(self.pass_to_pass):
            raise ValueError(f'has "{min(both)}" in both "fail_to_pass" and "pass_to_pass"')
        return self

    @property
    def listed(self) -> tuple[str, ...]:
        return (*self.fail_to_pass, *self.pass_to_pass)

    @property
    def criteria(self) -> tuple[str, ...]:
        """One for each test that must come to pass, and one for all that must go on passing."""
        fixed = tuple(f"{name} passes." for name in self.fail_to_pass)
        return (*fixed, "No test that passed before is broken.") if self.pass_to_pass else fixed


class Server(_Section):
    # It runs in the app's root, and listens on $PORT at 127.0.0.1.
    command: Prose


class Viewport(_Section):
    width: Annotated[int, Field(ge=200, le=4000)]
    height: Annotated[int, Field(ge=200, le=4000)]


class TaskSettings(_Section):
    track: Name = ""
    labels: dict[Name, Name] = {}
    repository: Repository | None = None
    environment: Environment | None = None
    tests: Suite | None = None
    server: Server | None = None
    entry: Annotated[str, AfterValidator(_page)] = ""
    output: RelativePath | None = None
    viewport: Viewport | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        for key in ("server", "entry", "output", "viewport"):
            if self.tests and getattr(self, key):
                raise ValueError(f'has "tests", so it cannot have "{key}", which is for pages')
        if self.environment and self.environment.is_container and not self.tests:
            raise ValueError('names an image, so it needs "tests" to run in it')
        return self


def without_hidden_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """A parsed task.json, less everything that names a hidden test."""
    if (tests := field_of(settings, "tests")) is None:
        return settings
    kept = {key: value for key in _PUBLIC_TEST_KEYS if (value := field_of(tests, key))}
    others = {key: value for key, value in settings.items() if value is not tests}
    # The command often names the hidden test files.
    return {**others, "tests": {"command": "false", **kept}}
