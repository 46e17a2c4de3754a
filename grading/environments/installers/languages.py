"""Build, or find built, the environment of each language that a task names."""

from fullpass_formats.benchmarks.tasks import Task
from grading.environments.installers.node import node_runtime
from grading.environments.installers.python import python_runtime
from grading.environments.installers.runtime import Runtime
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox


def runtime_of(task: Task, store: Store, sandbox: Sandbox, options: GradingOptions) -> Runtime:
    """A task with no environment has the system's programs alone."""
    runtime, environment = Runtime(), task.environment
    if environment and environment.python:
        runtime += python_runtime(environment, store, sandbox)
    if environment and environment.node:
        runtime += node_runtime(task, store, sandbox, options)
    return runtime
