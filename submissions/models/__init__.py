"""The records of work under way."""

from submissions.models.imports import ImportedRun, ImportJob
from submissions.models.jobs import Chore, Counter, Job, TokenUse, Transcription
from submissions.models.launches import Allowance, Launch, LaunchedRun, ModelCall
from submissions.models.regrades import Regrade
from submissions.models.uploads import Upload, UploadPart

__all__ = [
    "Allowance",
    "Chore",
    "Counter",
    "ImportJob",
    "ImportedRun",
    "Job",
    "Launch",
    "LaunchedRun",
    "ModelCall",
    "Regrade",
    "TokenUse",
    "Transcription",
    "Upload",
    "UploadPart",
]
