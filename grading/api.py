"""The public Python interface. No other module of Fullpass is public."""

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task
from fullpass_formats.benchmarks.tasks import Benchmark, Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdicts import Outcome, Verdict
from grading.faults import PlatformFault
from grading.options import GradingOptions
from grading.pipeline import grade_task

__all__ = [
    "Benchmark",
    "GradingOptions",
    "Outcome",
    "PlatformFault",
    "Task",
    "TaskGrade",
    "Verdict",
    "grade_task",
    "read_benchmark",
    "read_task",
    "report",
]
