"""A public import path. The code is in `fullpass_formats.grades.verdicts`."""

from fullpass_formats.grades.verdicts import Outcome, Verdict

__all__ = ["Outcome", "Verdict"]
