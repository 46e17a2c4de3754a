"""The records of work under way."""

from submissions.models.jobs import Job, TokenUse
from submissions.models.uploads import Upload, UploadPart

__all__ = ["Job", "TokenUse", "Upload", "UploadPart"]
