"""Put evidence in a page or a reply. The caller has decided that the viewer may see it."""

from dataclasses import dataclass
from io import BytesIO

from django.http import FileResponse

from fullpass_formats.grades.results import Finding, Observation, ObservationKind
from leaderboard import blobs
from leaderboard.results.diffs import Diff, read_diff
from leaderboard.results.evidence import ShownCriterion, ShownEvidence, ShownFile
from leaderboard.reviews.review_evidence import Attachment

EXCERPT_CHARACTERS = 60_000
# A submitted page must never run, or even render, on this origin.
_INERT = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}


@dataclass(frozen=True)
class Excerpt:
    """The start of a text file, for components/excerpt.html. A diff is also split by file."""

    text: str
    is_cut: bool
    diff: Diff | None


@dataclass(frozen=True)
class LostPass:
    """A criterion that the first check credited and the second did not, with what each saw."""

    first: Observation | None
    second: Observation | None
    by_model: bool


def excerpt(file: ShownFile, kind: ObservationKind) -> Excerpt:
    whole = file.text()
    text = whole[:EXCERPT_CHARACTERS]
    return Excerpt(text, len(whole) > len(text), read_diff(text) if kind == "diff" else None)


def lost_pass(criterion: ShownCriterion, shown: ShownEvidence) -> LostPass | None:
    grade = criterion.grade
    if not grade or not grade.refutation or criterion.first_verdict == criterion.grader_verdict:
        return None

    def screenshot(finding: Finding) -> Observation | None:
        cited = (shown.observations.get(name) for name in reversed(finding.observations))
        return next((each for each in cited if each and each.kind == "screenshot"), None)

    by_model = grade.refutation.source == "model"
    return LostPass(screenshot(grade.first), screenshot(grade.refutation), by_model)


def file_response(file: ShownFile, kind: ObservationKind, name: str) -> FileResponse:
    is_image = kind == "screenshot"
    return FileResponse(
        blobs.open_blob(file.digest) if is_image else BytesIO(file.text().encode()),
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
        "First check": criterion.grade.first,
        "Second pass": criterion.grade.refutation,
        "Second opinion (not scored)": criterion.grade.second_opinion,
        "Correction": criterion.grade.correction,
    }
    known = shown.observations
    return [
        (title, finding, [known[name] for name in finding.observations if name in known])
        for title, finding in findings.items()
        if finding
    ]
