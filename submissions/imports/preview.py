"""What an import would store, for a person to check first."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fullpass_formats.grades.scoring import percent
from fullpass_formats.grades.verdicts import Outcome
from leaderboard.models import Harness, LanguageModel, Run
from leaderboard.names import aliases
from leaderboard.names.aliases import Tags
from leaderboard.results.assessments import percent_if_known, shares_from
from leaderboard.results.effort import caps_of
from submissions.imports.planning import Plan, PlannedRun
from submissions.imports.repeats import Names, match, row_key


@dataclass(frozen=True)
class PreviewRow:
    """The mean of this import's runs in one row."""

    tags: Tags
    settings: dict[str, Any]
    runs: int
    full_pass: float
    strict: float | None
    # Task results that are missing or errored.
    unanswered: int = 0
    track: str = ""


@dataclass(frozen=True)
class Preview:
    rows: list[PreviewRow]
    new_runs: int
    # Runs that were imported before, and will not be added again.
    copies: list[Run]
    # The owner's earlier runs that the new ones would be averaged with.
    joined: list[Run]


def preview_of(plan: Plan) -> Preview:
    if aggregates := plan.results.aggregates:
        agents = [plan.agents[cited.claim] for cited in aggregates]
        rows = [
            PreviewRow(tags, settings.stated(), 1, cited.full_pass, cited.strict, track=cited.track)
            for cited, (tags, settings) in zip(aggregates, agents, strict=True)
        ]
        return Preview(rows, len(set(agents)), [], [])
    found = _names({run.tags for run in plan.runs})
    by_row: dict[tuple[Hashable, ...], list[PlannedRun]] = defaultdict(list)
    for run in plan.runs:
        by_row[row_key(run, found[run.tags])].append(run)
    rows = sorted((_row(plan, runs) for runs in by_row.values()), key=lambda row: -row.full_pass)
    matches = match(plan, [found[run.tags] for run in plan.runs])
    copies = [copy for copy in matches.copies if copy]
    return Preview(rows, len(plan.runs) - len(copies), copies, matches.joined)


def _names(tagged: Collection[Tags]) -> dict[Tags, Names]:
    """A preview adds no name, so a new one is shown in its shortest spelling."""
    models = aliases.find_all_named(LanguageModel.objects.all(), {t.model for t in tagged})
    harnesses = aliases.find_all_named(Harness.objects.all(), {t.harness for t in tagged})
    versions = aliases.find_versions(harnesses.values())

    def names(tags: Tags) -> Names:
        model, harness = models.get(tags.model), harnesses.get(tags.harness)
        label = aliases.version_label(tags.harness_version)
        version = versions.get((harness.id, label)) if harness else None
        harness_key = harness.id if harness else aliases.shortest_key(tags.harness)
        model_key = model.id if model else aliases.shortest_key(tags.model)
        return model_key, version.id if version else (harness_key, label)

    return {tags: names(tags) for tags in tagged}


def _row(plan: Plan, runs: Sequence[PlannedRun]) -> PreviewRow:
    completions, coverages, unanswered = [], [], 0
    for run in runs:
        results = [result[:4] for result in run.results(caps_of(plan.request.version))]
        shares = shares_from(results)
        completions.append(percent([task.full_pass for task in shares]))
        coverages.append(percent_if_known([task.strict for task in shares]))
        unanswered += sum(outcome in (Outcome.MISSING, Outcome.ERRORED) for outcome, *_ in results)
    known = [coverage for coverage in coverages if coverage is not None]
    strict = fmean(known) if len(known) == len(runs) else None
    first = runs[0]
    return PreviewRow(first.tags, first.settings, len(runs), fmean(completions), strict, unanswered)
