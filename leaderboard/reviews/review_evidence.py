"""The evidence for one criterion, without the names and captions that would reveal a verdict."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from fullpass_formats.benchmarks.tasks import ATTACHMENT_FOLDERS
from fullpass_formats.grades.results import ObservationKind
from leaderboard.benchmarks.loading import starting_app
from leaderboard.models import Task
from leaderboard.results.evidence import ShownEvidence, ShownFile

_KIND_NAMES = {"dom": "Page source", "diff": "Changes to the source"}


@dataclass(frozen=True)
class ReviewEvidence:
    # Used in place of the observation's id, which says which pass made it.
    position: int
    kind: ObservationKind
    label: str
    blob: ShownFile


def evidence_for_review(shown: ShownEvidence, number: int, *, blind: bool) -> list[ReviewEvidence]:
    """All but what only other criteria cite: a failing verdict may itself cite nothing."""
    own: set[str] = set()
    others: set[str] = set()
    for criterion in shown.criteria:
        if grade := criterion.grade:
            for finding in filter(None, (grade.first, grade.refutation, grade.second_opinion)):
                (own if criterion.number == number else others).update(finding.observations)
    found: list[ReviewEvidence] = []
    for name, observation in shown.observations.items():
        is_general = observation.safe_for_submitter
        if is_general or observation.kind == "diff" or name in own or name not in others:
            kind = observation.kind
            plain = _KIND_NAMES.get(kind, kind.replace("_", " ").capitalize())
            label = plain if blind and not is_general else observation.caption
            found.append(ReviewEvidence(len(found) + 1, kind, label, shown.files[name]))
    return found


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
