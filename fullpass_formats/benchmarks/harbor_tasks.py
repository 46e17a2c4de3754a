"""Read a Harbor task from its folder, as it is, running none of its code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fullpass_formats.benchmarks.compose_files import COMPOSE_FILE, is_inside, read_services
from fullpass_formats.benchmarks.harbor_config import (
    CONFIG_FILE,
    MAIN_SERVICE,
    AgentConfig,
    Artifact,
    HarborConfig,
    Healthcheck,
    VerifierConfig,
)
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.verdicts import FULL_REWARD as FULL_REWARD
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.schemas import validated
from fullpass_formats.text_files import read_text, read_toml

# For a reference solution, where the task gives its agent no limit.
REFERENCE_SECONDS = 3600
# What is opened by name on the host. Any other link is only ever made inside a container.
_PARTS = (
    *("instruction.md", "environment", "solution", "solution/solve.sh", "workdir", "tests"),
    *(f"{top}/{name}" for top in ("environment", "tests") for name in ("Dockerfile", COMPOSE_FILE)),
)
_LABELS = ("category", "difficulty", "language")

P = TypeVar("P", AgentConfig, VerifierConfig)
# What an agent may see of a task.toml. Its other keys may describe or hold the tests.
_AGENT_KEYS = {
    *("version", "schema_version", "task", "metadata", "environment", "agent", "verifier"),
    *("artifacts", "steps", "multi_step_reward_strategy", "name", "healthcheck"),
}
_OPEN_KEYS = {
    "verifier": {"timeout_sec"},
    "metadata": {"category", "difficulty", "language", "tags"},
}


@dataclass(frozen=True)
class Step:
    """One request and its verifier. A task with no `steps` is one step with no name."""

    name: str
    folder: Path
    agent: AgentConfig
    verifier: VerifierConfig
    artifacts: tuple[Artifact, ...]
    min_reward: float | dict[str, float] | None = None
    healthcheck: Healthcheck | None = None

    @property
    def instruction(self) -> str:
        return read_text(self.folder / "instruction.md").strip()

    @property
    def solution(self) -> Path:
        return self.folder / "solution"


def is_harbor_task(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file()


def is_public(path: str) -> bool:
    """Whether an agent may see the file at this path within a Harbor task's folder."""
    parts = path.split("/")
    inner = parts[2:] if parts[0] == "steps" else parts
    return path == CONFIG_FILE or inner[:1] in (["instruction.md"], ["environment"], ["workdir"])


def public_config(table: dict[str, Any]) -> dict[str, Any]:
    """A task.toml, or one of its steps, with nothing that only the verifier is given."""
    shown = {key: value for key, value in table.items() if key in _AGENT_KEYS}
    for name in _OPEN_KEYS.keys() & shown.keys():
        shown[name] = {key: value for key, value in shown[name].items() if key in _OPEN_KEYS[name]}
    if "steps" in shown:
        shown["steps"] = list(map(public_config, shown["steps"]))
    return shown


def steps_of(folder: Path, config: HarborConfig) -> list[Step]:
    return [
        Step(
            step.name,
            folder / "steps" / step.name,
            _overridden(config.agent, step.agent),
            _overridden(config.verifier, step.verifier),
            (*config.artifacts, *step.artifacts),
            step.min_reward,
            step.healthcheck,
        )
        for step in config.steps
    ] or [Step("", folder, config.agent, config.verifier, config.artifacts)]


def _overridden(whole: P, step: P) -> P:
    given = {key: getattr(step, key) for key in step.model_fields_set}
    return whole.model_copy(update=given | {"env": whole.env | step.env})


def read_harbor_task(folder: Path, task_id: str, *, public: bool = False) -> Task:
    """With `public`, the tests may be absent, as they are from a download that hides them."""
    name = f"{folder.name}/{CONFIG_FILE}"
    config = validated(HarborConfig, read_toml(folder / CONFIG_FILE, name), name)
    steps, problems = steps_of(folder, config), ProblemList()
    for step in steps:
        place = step.folder.relative_to(folder.parent)
        if not (step.folder / "instruction.md").is_file():
            problems.add("not_found", "The request is missing. Add it.", f"{place}/instruction.md")
        has_script = any((top / "tests/test.sh").is_file() for top in (folder, step.folder))
        if not (has_script or public or step.verifier.is_separate):
            problems.add("not_found", "The verifier is missing. Add it.", f"{place}/tests/test.sh")
    for path in (top / part for top in {folder, *(s.folder for s in steps)} for part in _PARTS):
        if not is_inside(path, folder):
            message = "This link leads outside the task. Put a copy of its target in its place."
            problems.add("escaping_link", message, str(path.relative_to(folder.parent)))
    problems.refuse_if_any()
    _check_environment(folder, config)
    return Task(
        task_id,
        folder,
        request="\n\n".join(step.instruction for step in steps),
        criteria=() if public else (FULL_REWARD,),
        checked=frozenset() if public else frozenset({1}),
        labels={key: str(config.metadata[key])[:100] for key in _LABELS if key in config.metadata},
        harbor=config,
    )


def _check_environment(folder: Path, config: HarborConfig) -> None:
    place = f"{folder.name}/environment"
    main = read_services(folder / "environment", place)[MAIN_SERVICE]
    has_dockerfile = (folder / "environment/Dockerfile").is_file()
    if not (config.environment.docker_image or main.image or main.build or has_dockerfile):
        message = 'The task has no image. Add a Dockerfile, or "docker_image" in task.toml.'
        raise InvalidInput.because("not_found", message, place)
