"""The records of work under way."""

from submissions.models.counters import Chore, Counter
from submissions.models.imports import ImportedRun
from submissions.models.jobs import Job, TokenUse
from submissions.models.regrades import Regrade
from submissions.models.uploads import Upload, UploadPart

__all__ = ["Chore", "Counter", "ImportedRun", "Job", "Regrade", "TokenUse", "Upload", "UploadPart"]
