"""The tasks that a command's --task flags name."""

from collections.abc import Sequence

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.problem_list import ProblemList


def select_tasks(tasks: Sequence[Task], names: Sequence[str]) -> list[Task]:
    """Every task if there are no names. A name that no task has is refused, with the nearest."""
    ids, problems = TaskIds([task.id for task in tasks]), ProblemList()
    wanted = {ids.require(name, "--task", problems) for name in names}
    problems.refuse_if_any()
    return [task for task in tasks if task.id in wanted or not names]
