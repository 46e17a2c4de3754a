"""The records of work under way."""

from submissions.models.counters import Chore, Counter
from submissions.models.imports import ImportedRun, ImportJob
from submissions.models.jobs import Job, TokenUse
from submissions.models.regrades import Regrade
from submissions.models.transcriptions import Transcription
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
