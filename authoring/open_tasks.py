"""The part of a benchmark that a harness may see, also in a download that has no criteria."""

from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.benchmarks.benchmark_folder import read_requests
from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.runs.run_layout import LOGS


@dataclass(frozen=True)
class OpenTask:
    id: str
    request: str
    # The starting app. List it with `read_tree`, which follows no link out to the criteria.
    project: Path


@dataclass(frozen=True)
class OpenBenchmark:
    name: str
    caps: Caps
    tasks: tuple[OpenTask, ...]


def read_open_tasks(folder: Path) -> OpenBenchmark:
    name, caps, found = read_requests(folder)
    tasks = [OpenTask(id, request, case / "project") for id, (case, request) in found.items()]
    problems = ProblemList()
    for task in tasks:
        place = f"cases/{task.id}"
        if folded(task.id) == LOGS:
            message = "A run keeps its logs under this name. Rename the task."
            problems.add("bad_task_id", message, place)
        if not task.project.is_dir():
            problems.add("not_found", "The starting app is missing. Add it.", f"{place}/project")
    problems.refuse_if_any()
    return OpenBenchmark(name, caps, tuple(tasks))
