"""The records of work under way."""

from submissions.models.imports import ImportedRun, ImportJob
from submissions.models.jobs import Chore, Counter, Job, TokenUse, Transcription
from submissions.models.regrades import Regrade
from submissions.models.uploads import Upload, UploadPart

__all__ = [
    "Chore",
    "Counter",
    "ImportJob",
    "ImportedRun",
    "Job",
    "Regrade",
    "TokenUse",
    "Transcription",
    "Upload",
    "UploadPart",
]
