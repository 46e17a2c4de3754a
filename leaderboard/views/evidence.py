"""Put evidence in a page or a reply. The caller has decided that the viewer may see it."""

from dataclasses import dataclass

from django.http import FileResponse

from fullpass_formats.grades.results import Finding, Observation, ObservationKind
from leaderboard import blobs
from leaderboard.results.evidence import ShownCriterion, ShownEvidence
from leaderboard.reviews.attachments import Attachment

EXCERPT_BYTES = 60_000
# A submitted page must never run, or even render, on this origin.
_INERT = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
DIFF_LINE_KINDS = {"+++": "file", "---": "file", "@@": "hunk", "+": "added", "-": "removed"}


@dataclass(frozen=True)
class Excerpt:
    # Each line, after its CSS class.
    lines: list[tuple[str, str]]
    is_cut: bool


def excerpt(blob: str, kind: ObservationKind) -> Excerpt:
    with blobs.open_blob(blob) as content:
        start = content.read(EXCERPT_BYTES + 1)
    lines = start[:EXCERPT_BYTES].decode(errors="replace").splitlines()
    return Excerpt(
        lines=[(_diff_kind(line) if kind == "diff" else "", line) for line in lines],
        is_cut=len(start) > EXCERPT_BYTES,
    )


def _diff_kind(line: str) -> str:
    return next((kind for mark, kind in DIFF_LINE_KINDS.items() if line.startswith(mark)), "")


def file_response(blob: str, kind: ObservationKind, name: str) -> FileResponse:
    is_image = kind == "screenshot"
    return FileResponse(
        blobs.open_blob(blob),
        content_type="image/png" if is_image else "text/plain; charset=utf-8",
        filename=f"{name}.{'png' if is_image else 'txt'}",
        headers=_INERT,
    )


def attachment_response(attachment: Attachment) -> FileResponse:
    return FileResponse(
        blobs.open_blob(attachment.blob),
        content_type=attachment.picture_type or "application/octet-stream",
        as_attachment=not attachment.picture_type,
        filename=attachment.path.name,
        headers=_INERT,
    )


def findings_of(
    criterion: ShownCriterion, shown: ShownEvidence
) -> list[tuple[str, Finding, list[Observation]]]:
    """Each finding's title, the finding, and the observations that it cites."""
    if criterion.grade is None:
        return []
    findings = {
        "First verdict": criterion.grade.first,
        "Refutation": criterion.grade.refutation,
        "Second opinion (not scored)": criterion.grade.second_opinion,
        "Correction": criterion.grade.correction,
    }
    known = shown.observations
    return [
        (title, finding, [known[name] for name in finding.observations if name in known])
        for title, finding in findings.items()
        if finding
    ]
