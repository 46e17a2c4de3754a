"""The records of work under way."""

from submissions.models.jobs import Job, TokenUse
from submissions.models.regrades import Regrade
from submissions.models.uploads import Upload, UploadPart

__all__ = ["Job", "Regrade", "TokenUse", "Upload", "UploadPart"]
