"""The containers of a Harbor task: its agent's, and those of any separate verifier."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from fullpass_formats.benchmarks.compose_files import COMPOSE_FILE
from fullpass_formats.benchmarks.harbor_config import HarborConfig
from fullpass_formats.benchmarks.harbor_tasks import Step, steps_of
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_exact
from grading.environments.containers.blueprints import Blueprint
from grading.environments.containers.container import Container
from grading.environments.containers.network import Traffic
from grading.environments.containers.services import Containers, containers_for
from grading.sandbox.bubblewrap import Sandbox
from grading.settings.containers import ContainerOptions

Started = AbstractContextManager[dict[str, Container]]


class HarborEnvironments:
    def __init__(self, folder: Path, config: HarborConfig, containers: Containers) -> None:
        self.folder, self.config, self._containers = folder, config, containers
        self.steps = steps_of(folder, config)
        self._blueprint = agents_blueprint(folder, config)
        # The digest of the image that the agent works in.
        self.image = containers.image_of(self._blueprint)

    def start(self) -> Started:
        """The agent's container, as "main", with the services beside it."""
        return self._containers.start(self._blueprint)

    def start_verifier(self, step: Step) -> Started:
        return self._containers.start(_verifiers_blueprint(self.folder, self.config, step))

    def allow_agent(self, step: Step, also: Sequence[str] = ()) -> None:
        """`also` are hosts, or host:port, that the agent needs whatever the task says."""
        self._containers.allow(self._blueprint, step.agent, also)

    def allow_verifier(self, step: Step) -> None:
        self._containers.allow(_verifiers_blueprint(self.folder, self.config, step), step.verifier)

    def traffic(self) -> Traffic:
        return self._containers.traffic()

    def tests_of(self, step: Step) -> dict[str, Path]:
        """The task's tests, with the step's own laid over them."""
        folders = (top / "tests" for top in dict.fromkeys((self.folder, step.folder)))
        trees = (read_exact(folder) for folder in folders if folder.is_dir())
        return {path: file for tree in trees for path, file in tree.items()}

    def has_bundled_tests(self, step: Step) -> bool:
        """Whether the verifier's own image holds its tests."""
        blueprint = _verifiers_blueprint(self.folder, self.config, step)
        return blueprint.folder != self._blueprint.folder


def agents_blueprint(folder: Path, config: HarborConfig) -> Blueprint:
    return Blueprint.of_folder(folder / "environment", config.environment, config.agent.user)


def _verifiers_blueprint(folder: Path, config: HarborConfig, step: Step) -> Blueprint:
    if not step.verifier.is_separate:
        return agents_blueprint(folder, config)
    own = step.verifier.environment or config.environment.model_copy(update={"docker_image": ""})
    for tests in (step.folder / "tests", folder / "tests"):
        if own.docker_image or any(
            (tests / each).is_file() for each in ("Dockerfile", COMPOSE_FILE)
        ):
            return Blueprint.of_folder(tests, own)
    image = {"docker_image": config.environment.docker_image}
    return Blueprint.of_folder(folder / "environment", own.model_copy(update=image))


@contextmanager
def harbor_environments(
    task: Task,
    sandbox: Sandbox,
    options: ContainerOptions,
    seconds: float,
    say: Callable[[str], None],
    *,
    online: bool = False,
) -> Iterator[HarborEnvironments]:
    """For `seconds` at most. Pass `online` if the agent will need hosts that the task does not."""
    config = task.harbor
    assert config, "The task is Harbor's."
    steps = steps_of(task.folder, config)
    blueprints = [agents_blueprint(task.folder, config)]
    blueprints += [_verifiers_blueprint(task.folder, config, step) for step in steps]
    modes = [each.config.network_mode or "public" for each in blueprints]
    modes += [phase.network_mode or "no-network" for s in steps for phase in (s.agent, s.verifier)]
    online = online or set(modes) != {"no-network"}
    with containers_for(sandbox, options, online=online, seconds=seconds, say=say) as containers:
        yield HarborEnvironments(task.folder, config, containers)
