"""The shape of Harbor's task.toml. Keys that change no verdict are passed over, as Harbor does."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fullpass_formats.schemas import Document, Prose

CONFIG_FILE = "task.toml"
MAIN_SERVICE = "main"
_SIZE = re.compile(r"\s*([0-9.]+)\s*([KMG])I?B?\s*")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\})")
_TEMPLATE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")


def substituted(text: str, values: Mapping[str, str]) -> str:
    """As Compose does it, but never with the worker's own variables, which hold its keys."""
    return _VARIABLE.sub(
        lambda use: "$" if use[0] == "$$" else values.get(use[1] or use[2], use[3] or ""), text
    )


def _without_templates(value: str) -> str:
    if not (template := _TEMPLATE.fullmatch(value)):
        return value
    if template[2] is None:
        raise ValueError(f"needs the host's {template[1]}, and a task gets none of its variables")
    return template[2]


User = Annotated[str, BeforeValidator(str)]
NetworkMode = Literal["no-network", "public", "allowlist"]


class Healthcheck(Document):
    command: Prose
    interval_sec: float = 5
    timeout_sec: PositiveFloat = 30
    start_period_sec: float = 0
    retries: int = 3


class Phase(Document):
    """Without a `network_mode`, the agent and the verifier have their environment's."""

    network_mode: NetworkMode | None = None
    allowed_hosts: tuple[str, ...] = ()
    env: dict[str, Annotated[str, AfterValidator(_without_templates)]] = {}


class McpServer(Document):
    name: str
    transport: str = "sse"
    url: str = ""
    command: str = ""
    args: tuple[str, ...] = ()


class EnvironmentConfig(Phase):
    docker_image: str = ""
    build_timeout_sec: PositiveFloat = 600
    # Harbor sets no limit by default, and some tests want parallel code to be faster.
    cpus: PositiveFloat = 2
    memory_mb: PositiveInt = 4096
    storage_mb: PositiveInt = 10_240
    workdir: str = ""
    healthcheck: Healthcheck | None = None
    mcp_servers: tuple[McpServer, ...] = ()
    skills_dir: str = ""
    os: str = "linux"
    gpus: int = 0
    tpu: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_older_keys(cls, value: Any) -> Any:
        """Terminal-Bench 2 has sizes such as "2G", and `allow_internet`."""
        if not isinstance(value, dict):
            return value
        older: dict[str, Any] = {}
        for key in {"memory", "storage"} & value.keys():
            if not (size := _SIZE.fullmatch(str(value[key]).upper())):
                raise ValueError(f'should give "{key}" as a size, such as "2G" or "512M"')
            older[f"{key}_mb"] = int(float(size[1]) * _MEGABYTES[size[2]])
        if value.get("allow_internet") is False:
            older["network_mode"] = "no-network"
        return older | value

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.os.lower() != "linux":
            raise ValueError(f"asks for {self.os.title()}, and only Linux containers can be run")
        if self.gpus or self.tpu:
            raise ValueError(f"asks for a {'GPU' if self.gpus else 'TPU'}, and none is ever given")
        return self


class AgentConfig(Phase):
    timeout_sec: PositiveFloat | None = None
    user: User = ""


class Collect(Document):
    """A command that writes a service's state to a file, before the artifacts are copied."""

    command: Prose
    service: str = MAIN_SERVICE
    timeout_sec: PositiveFloat = 60
    user: User = ""


class VerifierConfig(Phase):
    timeout_sec: PositiveFloat = 600
    user: User = ""
    environment_mode: Literal["shared", "separate"] | None = None
    environment: EnvironmentConfig | None = None
    collect: tuple[Collect, ...] = ()

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Artifact(Document):
    """A path that is copied into a separate verifier's environment."""

    source: Prose
    service: str = MAIN_SERVICE
    exclude: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class StepConfig(Document):
    name: Annotated[str, Field(pattern=r"^[^./\\][^/\\]*$")]
    agent: AgentConfig = AgentConfig()
    verifier: VerifierConfig = VerifierConfig()
    min_reward: float | dict[str, float] | None = None
    healthcheck: Healthcheck | None = None
    artifacts: tuple[Artifact, ...] = ()


class HarborConfig(Document):
    metadata: dict[str, Any] = {}
    environment: EnvironmentConfig = EnvironmentConfig()
    agent: AgentConfig = AgentConfig()
    verifier: VerifierConfig = VerifierConfig()
    solution: Phase = Phase()
    steps: tuple[StepConfig, ...] = ()
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
    artifacts: tuple[Artifact, ...] = ()
