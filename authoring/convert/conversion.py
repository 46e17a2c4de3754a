"""Convert a benchmark task by task, keeping what earlier runs finished."""

from dataclasses import dataclass

from authoring.convert.converter import Converter, LeftOut, Request
from authoring.convert.output import BenchmarkOutput
from authoring.convert.reference_check import admit
from authoring.convert.sources import converter_for
from authoring.solve.progress import Progress
from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.problem_list import ProblemList
from grading.local.batch import Batch


@dataclass(frozen=True)
class Conversion:
    admitted: int
    source_tasks: int
    # Why each task was left out, by its id.
    left_out: dict[str, str]
    # Whether each task's reference was run before it was admitted.
    checked: bool

    @property
    def not_tried(self) -> int:
        return self.source_tasks - self.admitted - len(self.left_out)


def convert(request: Request, progress: Progress) -> Conversion:
    converter = converter_for(request)
    wanted, output = _wanted(request, converter), BenchmarkOutput(request.out, converter)
    batch = Batch(request.options, request.jobs, progress.say)

    def convert_one(task_id: str) -> None:
        try:
            converter.write_case(task_id, case := output.new_draft(task_id))
            admit(case, converter, batch)
        except LeftOut as why:
            output.leave_out(task_id, why)
            progress.advance(f"{task_id} is left out. {why}")
        else:
            output.admit(task_id)
            progress.advance(f"{task_id} is admitted.")

    with output.opened():
        skipped = set() if request.retry else set(output.left_out)
        waiting = [each for each in wanted if each not in skipped and not output.has(each)]
        with progress.counting(len(wanted) - len(waiting), len(wanted)):
            batch.map(convert_one, waiting)
    admitted = sum(map(output.has, converter.task_ids))
    left_out = dict(sorted(output.left_out.items()))
    return Conversion(admitted, len(converter.task_ids), left_out, converter.runs_references)


def _wanted(request: Request, converter: Converter) -> list[str]:
    """In the order in which they were asked for."""
    known, problems = TaskIds(converter.task_ids), ProblemList()
    found = [known.require(name, "--task", problems) for name in request.task_ids]
    problems.refuse_if_any()
    return list(dict.fromkeys(filter(None, found))) or list(converter.task_ids)
