"""A public import path. The code is in `fullpass_formats.grades.scoring`."""

from fullpass_formats.grades.scoring import report

__all__ = ["report"]
