"""Hear what the grader's process reports, and pass it on to the caller of `grade_task`."""

from collections.abc import Callable
from dataclasses import dataclass

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.usage import Usage
from grading.process.protocol import Report


@dataclass
class Listener:
    on_stage: Callable[[str], None] | None = None
    on_usage: Callable[[str, Usage], None] | None = None
    on_checkpoint: Callable[[], None] | None = None
    on_answer: Callable[[bool], None] | None = None
    on_progress: Callable[[str], None] | None = None
    # The final verdicts, once they are known. They are kept even if a later stage fails.
    scored: TaskGrade | None = None

    def hear(self, report: Report) -> None:
        self.scored = report.scored or self.scored
        if report.stage and self.on_stage:
            self.on_stage(report.stage)
        if report.progress and self.on_progress:
            self.on_progress(report.progress)
        if report.usage:
            if self.scored:
                self.scored.add_usage(*report.usage)
            if self.on_usage:
                self.on_usage(*report.usage)
        if report.accepted is not None:
            if self.scored:
                self.scored.add_answer(report.accepted)
            if self.on_answer:
                self.on_answer(report.accepted)
        if report.checkpoint and self.on_checkpoint:
            self.on_checkpoint()
