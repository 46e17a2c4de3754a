"""A public import path. The code is in `fullpass_formats.grades.results`."""

from fullpass_formats.grades.results import TaskGrade

__all__ = ["TaskGrade"]
