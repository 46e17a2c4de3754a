"""Store imported figures that someone else published."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.control_characters import is_printable
from fullpass_formats.importers.shapes import Aggregate, StatedTags
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.models import BenchmarkVersion, Provenance, Run, Score, TaskSet, User, Visibility
from leaderboard.names import aliases
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited

LONGEST_CITATION = 500
Agent = tuple[aliases.Tags, RunSettings]


def check_citation(citation: Citation) -> None:
    if not 0 < len(citation.text) <= LONGEST_CITATION or not is_printable(citation.text):
        message = (
            f"Published figures need their source, on one line of up to {LONGEST_CITATION} "
            "characters (--citation, or `citation` in the form and the API)."
        )
        raise InvalidInput.because("required", message, "citation")
    try:
        if citation.url:
            URLValidator(["http", "https"])(citation.url)
        if len(citation.url) > LONGEST_CITATION:
            raise ValidationError("Too long.")
    except ValidationError:
        message = f"Give an http or https address of up to {LONGEST_CITATION} characters."
        raise InvalidInput.because("invalid", message, "citation_url") from None


def store_cited(
    version: BenchmarkVersion,
    aggregates: Sequence[Aggregate],
    agents: Mapping[StatedTags, Agent],
    citation: Citation,
    actor: User | None,
) -> list[tuple[Run, bool]]:
    """Each run, and whether it is new. Call in a transaction."""
    stored = []
    for (tags, settings), figures in _figures_by_row(version, aggregates, agents).items():
        if known := _already_cited(version, tags, settings, figures, citation):
            stored.append((known, False))
        else:
            run = publish_cited(version, tags, figures, citation, actor, settings.stated())
            stored.append((run, True))
    return stored


def _figures_by_row(
    version: BenchmarkVersion, aggregates: Sequence[Aggregate], agents: Mapping[StatedTags, Agent]
) -> dict[Agent, list[CitedFigures]]:
    task_sets = {folded(task_set.key): task_set for task_set in version.task_sets.all()}
    problems, rows = ProblemList(), defaultdict[Agent, list[CitedFigures]](list)
    for cited in aggregates:
        task_set, row = task_sets.get(folded(cited.track) or TaskSet.ALL), rows[agents[cited.claim]]
        if task_set is None:
            known = ", ".join(task_set.key for task_set in task_sets.values())
            message = f'The benchmark has no track "{cited.track}". It has: {known}.'
            problems.add("unknown_track", message, cited.place)
        elif cited.tasks not in (None, task_set.size):
            message = f"These figures are for {cited.tasks} tasks, but there are {task_set.size}."
            problems.add("wrong_task_count", message, cited.place)
        elif any(figures.track == task_set.key for figures in row):
            message = "An earlier line has this model, harness and track. Keep one."
            problems.add("duplicate_row", message, cited.place)
        else:
            metrics = cited.full_pass, cited.strict, cited.graded
            row.append(CitedFigures(task_set.key, *metrics, cited.effort))
    problems.refuse_if_any()
    return rows


def _already_cited(
    version: BenchmarkVersion,
    tags: aliases.Tags,
    settings: RunSettings,
    figures: Sequence[CitedFigures],
    citation: Citation,
) -> Run | None:
    """Other figures from the same source would be averaged with these, as if they were repeats."""
    model, harness_version = aliases.resolve(tags)
    wanted = {(cited.track, cited.full_pass, cited.strict, cited.graded) for cited in figures}
    for run in version.runs.filter(
        model=model,
        harness_version=harness_version,
        settings=settings.stated(),
        visibility=Visibility.PUBLISHED,
        assessment__provenance=Provenance.PUBLISHED,
        assessment__citation=citation.text,
    ):
        scores = Score.objects.filter(assessment=run.assessment)
        standing = set(scores.values_list("task_set__key", "full_pass", "strict", "graded"))
        if wanted <= standing:
            return run
        if {track for track, *_ in standing} & {track for track, *_ in wanted}:
            message = f"This source is already cited for {run}, with other figures. Withdraw"
            raise InvalidInput.because(
                "already_cited", f"{message} {run.get_absolute_url()} first."
            )
    return None
