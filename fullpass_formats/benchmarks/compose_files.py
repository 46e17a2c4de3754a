"""The services of a Harbor task's Compose file, as far as they can run with no privileges."""

import re
import shlex
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, model_validator

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, Healthcheck, substituted
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_text

COMPOSE_FILE = "docker-compose.yaml"
# Each of these would give a container some of the host.
_REFUSED = (
    *("privileged", "cap_add", "devices", "device_cgroup_rules", "gpus", "security_opt"),
    *("pid", "ipc", "userns_mode", "cgroup", "sysctls", "volumes_from", "secrets", "configs"),
    *("extends", "env_file"),
)
# Harbor sets these for the Compose files that it converts from Terminal-Bench.
_VARIABLES = {"CONTEXT_DIR": ".", "TEST_DIR": "/tests"}
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else [str(word) for word in value]


def _assignments(value: Any) -> Any:
    """A name with no value would take the worker's, so it is left unset."""
    if isinstance(value, list):
        return dict(str(item).split("=", 1) for item in value if "=" in str(item))
    return {
        name: str(given).lower() if isinstance(given, bool) else str(given)
        for name, given in dict(value).items()
        if given is not None
    }


def _healthcheck(value: Any) -> Any:
    test = value.get("test") or ["NONE"]
    kind, *words = ["CMD-SHELL", test] if isinstance(test, str) else map(str, test)
    if kind == "NONE" or value.get("disable"):
        return None
    times = {
        f"{key}_sec": sum(
            float(number) * _SECONDS[unit]
            for number, unit in re.findall(r"([\d.]+)(ms|[hms])", str(value.get(key, default)))
        )
        for key, default in {"interval": "30s", "timeout": "30s", "start_period": "0s"}.items()
    }
    command = shlex.join(words) if kind == "CMD" else " ".join(words)
    return {"command": command, "retries": value.get("retries", 3), **times}


def _conditions(value: Any) -> Any:
    if isinstance(value, list):
        return dict.fromkeys(value, "service_started")
    return {name: how.get("condition", "service_started") for name, how in value.items()}


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Assignments = Annotated[dict[str, str], BeforeValidator(_assignments)]


class Build(Document):
    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Assignments = {}
    target: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_context(cls, value: Any) -> Any:
        return {"context": value} if isinstance(value, str) else value


class Volume(Document):
    # A path in the task's folder, which is copied in, or the name of a volume that services share.
    source: str = ""
    target: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return (
            dict(zip(("source", "target"), value.split(":"), strict=False)) if ":" in value else {}
        )

    @property
    def is_path(self) -> bool:
        return self.source.startswith((".", "/", "~"))

    @property
    def is_named(self) -> bool:
        return bool(self.source) and not self.is_path


class Service(Document):
    image: str = ""
    build: Build | None = None
    command: Words | None = None
    entrypoint: Words | None = None
    environment: Assignments = {}
    working_dir: str = ""
    user: Annotated[str, BeforeValidator(str)] = ""
    hostname: str = ""
    container_name: str = ""
    network_mode: str = ""
    volumes: tuple[Volume, ...] = ()
    healthcheck: Annotated[Healthcheck | None, BeforeValidator(_healthcheck)] = None
    depends_on: Annotated[dict[str, str], BeforeValidator(_conditions)] = {}

    @model_validator(mode="before")
    @classmethod
    def _needs_nothing_of_the_host(cls, value: Any) -> Any:
        for key in _REFUSED:
            if isinstance(value, dict) and value.get(key):
                raise ValueError(f'has "{key}", which no container is given')
        return value

    @model_validator(mode="after")
    def _keeps_off_the_hosts_network(self) -> Self:
        if self.network_mode == "host":
            raise ValueError("asks for the host's network, which no container is given")
        return self


class _Compose(Document):
    services: dict[str, Service] = {}


def read_services(folder: Path, name: str) -> dict[str, Service]:
    """Those of the Compose file in `folder`, in the order of starting. One is always "main"."""
    file, name = folder / COMPOSE_FILE, f"{name}/{COMPOSE_FILE}"
    try:
        document = _substituted(yaml.safe_load(read_text(file)) if file.exists() else {})
        services = {MAIN_SERVICE: Service(), **validated(_Compose, document, name).services}
        needs = {key: each.depends_on for key, each in services.items()}
        order = list(TopologicalSorter(needs).static_order())
    except (yaml.YAMLError, CycleError, AttributeError, TypeError, RecursionError) as error:
        message = f"This is not a valid Compose file: {error}. Fix it there."
        raise InvalidInput.because("invalid_field", message, name) from None
    for key in order:
        if problem := _problem_of(key, services, folder):
            raise InvalidInput.because("invalid_field", f'The service "{key}" {problem}.', name)
    return {key: services[key] for key in order}


def _substituted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _substituted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_substituted, value))
    return substituted(value, _VARIABLES) if isinstance(value, str) else value


def _problem_of(key: str, services: Mapping[str, Service], folder: Path) -> str:
    if (service := services.get(key)) is None:
        return "is depended on, and not defined"
    if key != MAIN_SERVICE and not (service.image or service.build):
        return 'has neither "image" nor "build"'
    paths = [volume.source for volume in service.volumes if volume.is_path]
    if build := service.build:
        paths += [build.context, f"{build.context}/{build.dockerfile}"]
    for path in paths:
        if path.startswith("~") or not is_inside(folder / path, folder.parent):
            return f"uses {path}, which is outside the task's folder"
    return ""


def is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
