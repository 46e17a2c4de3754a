"""Figures that someone else published. They have a citation and no task results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from leaderboard.models import BenchmarkVersion, Provenance, Run, RunStatus, User
from leaderboard.names import aliases
from leaderboard.publishing import publish
from leaderboard.results.assessments import make_live


@dataclass(frozen=True)
class Citation:
    text: str
    url: str = ""


@dataclass(frozen=True)
class CitedFigures:
    track: str
    full_pass: float
    strict: float | None = None
    graded: float | None = None
    effort: Mapping[str, float] = field(default_factory=dict)


@transaction.atomic
def publish_cited(
    version: BenchmarkVersion,
    tags: aliases.Tags,
    figures: Iterable[CitedFigures],
    citation: Citation,
    actor: User | None = None,
    settings: Mapping[str, str] | None = None,
) -> Run:
    model, harness_version = aliases.resolve(tags)
    run = version.runs.create(
        model=model,
        harness_version=harness_version,
        settings=dict(settings or {}),
        status=RunStatus.GRADED,
    )
    assessment = run.assessments.create(
        provenance=Provenance.PUBLISHED,
        citation=citation.text,
        citation_url=citation.url,
        finished_at=timezone.now(),
    )
    for cited in figures:
        assessment.scores.create(
            task_set=version.task_sets.get(key=cited.track),
            full_pass=cited.full_pass,
            strict=cited.strict,
            graded=cited.graded,
            effort=dict(cited.effort),
        )
    make_live(assessment)
    publish(run, actor)
    return run
