"""The one place that chooses between the sandbox and a container for a task of our own format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fullpass_formats.benchmarks.tasks import Task
from grading.environments.base import Project
from grading.environments.sandboxed import SandboxedProject
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox

# The Docker SDK is imported only for container tasks, so that no other task pays for it.


@contextmanager
def project_of(
    task: Task,
    store: Store,
    sandbox: Sandbox,
    options: GradingOptions,
    seconds: float,
    say: Callable[[str], None],
) -> Iterator[Project]:
    """Its environments may be used for `seconds` at most. `say` hears how an image is built."""
    if not task.needs_engine:
        yield SandboxedProject(task, store, sandbox, options)
        return
    from grading.environments.containers.projects import ContainerProject
    from grading.environments.containers.services import containers_for

    with containers_for(
        sandbox, options.containers, online=False, seconds=seconds, say=say
    ) as containers:
        yield ContainerProject(task, containers, store, sandbox)


def current_image(task: Task, options: GradingOptions) -> str:
    """The digest that the task would run in. Empty if it needs none, or has none yet."""
    if not task.needs_engine:
        return ""
    from grading.environments.containers.client import connected
    from grading.environments.containers.harbor import agents_blueprint
    from grading.environments.containers.images import Images
    from grading.environments.containers.projects import blueprint_of

    blueprint = agents_blueprint(task.folder, task.harbor) if task.harbor else blueprint_of(task)
    with connected() as api:
        return Images(api, options.containers).find(blueprint.source_of(blueprint.main))
