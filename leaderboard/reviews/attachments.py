"""The files that came with a request, without which a reviewer cannot tell what was asked."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from fullpass_formats.benchmarks.tasks import ATTACHMENT_FOLDERS
from leaderboard.benchmarks.loading import starting_app
from leaderboard.models import Task

# SVG is left out, because it can hold scripts.
_PICTURE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}


@dataclass(frozen=True)
class Attachment:
    position: int
    path: PurePosixPath
    blob: str

    @property
    def picture_type(self) -> str | None:
        """None unless a page can show it."""
        return _PICTURE_TYPES.get(self.path.suffix.lower())


def attachments(task: Task) -> list[Attachment]:
    files = starting_app(task)
    paths = sorted(path for path in files if path.startswith(ATTACHMENT_FOLDERS))
    return [
        Attachment(position, PurePosixPath(path), files[path])
        for position, path in enumerate(paths, 1)
    ]
