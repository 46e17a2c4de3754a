"""The first message of a conversation: the task, then the evidence."""

from collections.abc import Iterable, Mapping, Sequence

from fullpass_formats.grades.results import AFTER_SCREENSHOT, Finding
from grading.browser.visit import FEW_WORDS
from grading.judging.case import Case
from grading.judging.prompts import NOTES
from grading.llm.messages import Part


def task_parts(case: Case, attachments: Sequence[Part], numbers: Iterable[int]) -> list[Part]:
    """The same for every submission, and so ahead of the boundary, where it can be cached."""
    criteria = "\n".join(f"{number}. {case.task.criteria[number - 1]}" for number in numbers)
    return [
        NOTES["request"].format(request=case.task.request),
        *attachments,
        NOTES["criteria"].format(criteria=criteria),
    ]


def evidence_parts(
    case: Case,
    names: Sequence[str],
    findings: Mapping[int, Finding],
    characters: int,
    sees_images: bool,
) -> list[Part]:
    observations = [case.evidence.find(name) for name in names]
    lengths = [0 if o.kind == "screenshot" else len(case.evidence.text(o.id)) for o in observations]
    parts: list[Part] = [NOTES["boundary"].format(boundary=case.delimiter.boundary)]
    for shown, share in zip(observations, shares(lengths, characters), strict=True):
        parts += case.show(shown.id, share, sees_images, shown.caption)
    if not first_load_rendered(case):
        parts.append(NOTES["blank"])
    elif len(case.evidence.text("text").split()) < FEW_WORDS:
        parts.append(NOTES["few_words"])
    if not sees_images:
        parts.append(NOTES["blind"])
    if findings:
        parts.append(NOTES["findings"])
    for number, finding in findings.items():
        # A reason may quote the app.
        reason = case.delimiter.around(finding.reason, max(100, characters // 4 // len(findings)))
        cited = ", ".join(finding.observations[:20]) or "nothing"
        parts.append(f"Criterion {number}: {finding.verdict}, citing {cited}.\n{reason}")
    return parts


def first_load_rendered(case: Case) -> bool:
    fact = case.facts[AFTER_SCREENSHOT]
    return fact is not None and fact.rendered


def shares(lengths: Sequence[int], characters: int) -> list[int]:
    """Equal shares, with what a short text leaves over going to the longer ones."""
    given = [0] * len(lengths)
    for served, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        given[index] = min(lengths[index], characters // (len(lengths) - served))
        characters -= given[index]
    return given
