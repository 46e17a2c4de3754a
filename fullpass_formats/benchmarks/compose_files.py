"""The services of a Harbor task's Compose file, as far as they can run with no privileges."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, model_validator

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE, Healthcheck, substituted
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_text

COMPOSE_FILE = "docker-compose.yaml"
# Any other key that has no field here could change a result, and is refused.
_IGNORED = (
    *("ports", "expose", "labels", "annotations", "logging", "attach", "develop"),
    *("tty", "stdin_open", "init", "stop_signal", "stop_grace_period", "pull_policy"),
    # No container has swap, or memory set aside for it.
    *("mem_reservation", "memswap_limit"),
)
# Harbor sets these for the Compose files that it converts from Terminal-Bench.
_VARIABLES = {"CONTEXT_DIR": ".", "TEST_DIR": "/tests"}
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_NANOSECOND = 1e-9
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt]?)i?b?")
# The engine mounts with these as root, so no other is passed on.
_TMPFS_OPTION = re.compile(r"(no)?(exec|suid)|nr_inodes=\d+[kmg]?")
_ARCHITECTURES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386"}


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


def _seconds(value: Any) -> float:
    parts = re.findall(r"([\d.]+)(ms|[hms])", str(value))
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _bytes(value: Any) -> int:
    if not (size := _SIZE.fullmatch(str(value or 0).lower())):
        raise ValueError('should be a size, such as "2g" or "512m"')
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


def _test(value: Any) -> Any:
    return ["CMD-SHELL", value] if isinstance(value, str) else list(map(str, value or ()))


def _by_name(value: Any) -> Any:
    if isinstance(value, list):
        return {name: {} for name in value}
    return {name: settings or {} for name, settings in (value or {}).items()}


def _conditions(value: Any) -> Any:
    if isinstance(value, list):
        return dict.fromkeys(value, "service_started")
    return {name: how.get("condition", "service_started") for name, how in value.items()}


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Assignments = Annotated[dict[str, str], BeforeValidator(_assignments)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
Cores = Annotated[float, BeforeValidator(lambda value: float(value or 0))]


class _Section(Document):
    """A part of the file in which no key is passed over, unless it is known not to matter."""

    ignored: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _asks_for_nothing_else(cls, value: Any) -> Any:
        known = (*cls.model_fields, *cls.ignored)
        for key, given in value.items() if isinstance(value, dict) else ():
            if given and key not in known and not str(key).startswith("x-"):
                raise ValueError(f'has "{key}", which no container is given')
        return value


class ServiceHealthcheck(Document):
    """What is not given here is the image's."""

    test: Annotated[tuple[str, ...], BeforeValidator(_test)] = ()
    disable: bool = False
    interval: Seconds = 0
    timeout: Seconds = 0
    start_period: Seconds = 0
    retries: int = 0

    def over(self, image: Mapping[str, Any]) -> Healthcheck | None:
        """`image` is its HEALTHCHECK, as an engine describes it."""
        kind, *words = self.test or image.get("Test") or ["NONE"]
        if kind == "NONE" or self.disable or not words:
            return None
        interval = self.interval or image.get("Interval", 0) * _NANOSECOND or 30
        start_period = self.start_period or image.get("StartPeriod", 0) * _NANOSECOND
        return Healthcheck(
            command=shlex.join(words) if kind == "CMD" else " ".join(words),
            interval_sec=interval,
            timeout_sec=self.timeout or image.get("Timeout", 0) * _NANOSECOND or 30,
            # An engine waits for one interval before its first try.
            start_period_sec=start_period + interval,
            retries=self.retries or image.get("Retries") or 3,
        )


class _Attachment(_Section):
    aliases: tuple[str, ...] = ()


class _Network(_Section):
    ignored = ("name", "driver", "labels", "attachable")


class Limits(Document):
    """Zero stands for a limit that is not given."""

    cpus: Cores = 0
    memory: Bytes = 0
    pids: int = 0


class RestartPolicy(Document):
    condition: Literal["none", "on-failure", "any"] = "any"
    # Zero stands for no end.
    max_attempts: int = 0

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        # YAML reads a bare `no` as false.
        name, _, attempts = str(value or "no").partition(":")
        condition = {"no": "none", "always": "any", "unless-stopped": "any"}.get(name, name)
        return {"condition": condition, "max_attempts": int(attempts or 0)}


class _Resources(_Section):
    limits: Limits | None = None


class _Deploy(_Section):
    ignored = ("labels",)
    resources: _Resources | None = None
    restart_policy: RestartPolicy | None = None


class Build(_Section):
    ignored = ("labels", "tags", "cache_from", "cache_to", "no_cache", "pull", "platforms")
    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Assignments = {}
    target: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_context(cls, value: Any) -> Any:
        return {"context": value} if isinstance(value, str) else value


class Tmpfs(Document):
    # Zero if it is not given, or is a share of the machine's memory.
    size: Bytes
    mode: int
    uid: int
    gid: int
    options: tuple[str, ...]

    @model_validator(mode="before")
    @classmethod
    def _from_either_form(cls, value: Any) -> Any:
        if isinstance(value, dict):
            mode = value.get("mode", "")
            mode = f"{mode:o}" if isinstance(mode, int) else str(mode).removeprefix("0o")
            value = f"size={value.get('size', 0)},mode={mode}"
        options = str(value).split(",")
        given = dict(each.partition("=")[::2] for each in options)
        return {
            "size": 0 if "%" in (size := given.get("size", "")) else size,
            "mode": int(given.get("mode") or "1777", 8),
            "uid": int(given.get("uid", 0)),
            "gid": int(given.get("gid", 0)),
            "options": tuple(filter(_TMPFS_OPTION.fullmatch, options)),
        }


class Volume(Document):
    # A path in the task's folder, or the name of a volume that services share.
    source: str = ""
    target: Annotated[str, AfterValidator(posixpath.normpath)] = ""
    read_only: bool = False
    tmpfs: Tmpfs | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_either_form(cls, value: Any) -> Any:
        if not isinstance(value, str):
            is_tmpfs = value.get("type") == "tmpfs"
            return value | {"tmpfs": (value.get("tmpfs") or {}) if is_tmpfs else None}
        if ":" not in value:
            return {"target": value}
        source, target, options, *_ = f"{value}:".split(":")
        return {"source": source, "target": target, "read_only": "ro" in options.split(",")}

    @property
    def is_path(self) -> bool:
        return self.source.startswith((".", "/", "~"))

    @property
    def is_named(self) -> bool:
        return bool(self.source) and not self.is_path


def _as_volumes(tmpfs: Any) -> Any:
    volumes = []
    for each in [tmpfs] if isinstance(tmpfs, str) else tmpfs or ():
        target, _, options = each.partition(":")
        is_read_only = "ro" in options.split(",")
        volumes.append(
            {"type": "tmpfs", "target": target, "tmpfs": options, "read_only": is_read_only}
        )
    return tuple(volumes)


class Service(_Section):
    ignored = _IGNORED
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
    platform: str | None = None
    cpus: Cores = 0
    mem_limit: Bytes = 0
    restart: RestartPolicy | None = None
    volumes: tuple[Volume, ...] = ()
    tmpfs: Annotated[tuple[Volume, ...], BeforeValidator(_as_volumes)] = ()
    healthcheck: ServiceHealthcheck = ServiceHealthcheck()
    depends_on: Annotated[dict[str, str], BeforeValidator(_conditions)] = {}
    networks: Annotated[dict[str, _Attachment], BeforeValidator(_by_name)] = {}
    links: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    deploy: _Deploy | None = None

    @property
    def mounts(self) -> tuple[Volume, ...]:
        return (*self.volumes, *self.tmpfs)

    @property
    def limits(self) -> Limits:
        given = (self.deploy and self.deploy.resources and self.deploy.resources.limits) or Limits()
        return Limits(
            cpus=given.cpus or self.cpus, memory=given.memory or self.mem_limit, pids=given.pids
        )

    @property
    def restart_policy(self) -> RestartPolicy | None:
        policy = (self.deploy and self.deploy.restart_policy) or self.restart
        return policy if policy and policy.condition != "none" else None

    @property
    def architecture(self) -> str:
        """That of its `platform`, as an engine names it. Empty if any will do."""
        name = (self.platform or "").lower().removeprefix("linux").strip("/").partition("/")[0]
        return _ARCHITECTURES.get(name, name)

    @property
    def aliases(self) -> list[str]:
        """The further host names that it gives to itself, and to the services that it links to."""
        own = [alias for network in self.networks.values() for alias in network.aliases]
        return own + [link.partition(":")[2] for link in self.links if ":" in link]

    @model_validator(mode="after")
    def _keeps_off_the_hosts_network(self) -> Self:
        if self.network_mode == "host":
            raise ValueError("asks for the host's network, which no container is given")
        return self


class _Compose(_Section):
    ignored = ("version", "name", "volumes")
    services: dict[str, Service] = {}
    networks: Annotated[dict[str, _Network], BeforeValidator(_by_name)] = {}


def read_services(folder: Path, name: str) -> dict[str, Service]:
    """Those of the Compose file in `folder`, in the order of starting. One is always "main"."""
    file, name = folder / COMPOSE_FILE, f"{name}/{COMPOSE_FILE}"
    try:
        document = _substituted(yaml.safe_load(read_text(file)) if file.exists() else {})
        services = {MAIN_SERVICE: Service(), **validated(_Compose, document, name).services}
        # Harbor enables no profile.
        services = {
            k: each for k, each in services.items() if k == MAIN_SERVICE or not each.profiles
        }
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
        return 'is depended on, and is not defined or has "profiles"'
    if key != MAIN_SERVICE and not (service.image or service.build):
        return 'has neither "image" nor "build"'
    shared = [n for n, each in services.items() if n == MAIN_SERVICE or each.network_mode != "none"]
    modes = ("", "none", *(f"service:{name}" for name in shared))
    if len(services) > 1 and service.network_mode not in modes:
        return f'has the "network_mode" {service.network_mode}, and services cannot be kept apart'
    joined = {name: {*each.networks} or {"default"} for name, each in services.items()}
    for other, each in services.items():
        if joined[key].isdisjoint(joined[other]) and not (
            service.network_mode or each.network_mode
        ):
            return (
                f'shares none of its "networks" with "{other}", and services cannot be kept apart'
            )
    paths = [volume.source for volume in service.volumes if volume.is_path]
    if build := service.build:
        paths += [build.context, f"{build.context}/{build.dockerfile}"]
    for path in paths:
        if path.startswith("~") or not is_inside(folder / path, folder.parent):
            return f"uses {path}, which is outside the task's folder"
    return ""


def is_inside(path: Path, folder: Path) -> bool:
    """Before 3.13, Python raises at a loop of links, or leaves what follows it unresolved."""
    try:
        real = path.resolve()
        return real == real.resolve() and real.is_relative_to(folder.resolve())
    except RuntimeError:
        return False
