"""Compare an import with its owner's earlier ones: is each run a copy, a repeat or a correction?"""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from uuid import UUID

from django.db.models import F

from fullpass_formats.problems import Problem
from leaderboard.models import Run, RunStatus, Visibility
from leaderboard.results.entries import RowIdentity
from submissions.imports.planning import Plan, PlannedRun, digest
from submissions.imports.request import Earlier

JOINS_EARLIER_RUNS = "joins_earlier_runs"
_RUNS_NAMED = 5

# A run's model and harness version: their ids, or any other key while they have no rows yet.
Names = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Matches:
    # For each of the plan's runs, its fingerprint, and its copy if it was imported before.
    fingerprints: list[str]
    copies: list[Run | None]
    # The owner's other runs in the same rows, on the board or waiting for review.
    earlier: list[Run]
    # The earlier runs that a new run would be averaged with.
    joined: list[Run]


def match(plan: Plan, names: Sequence[Names]) -> Matches:
    request = plan.request
    stored = request.version.runs.filter(
        owner=request.owner,
        status=RunStatus.GRADED,
        imported__isnull=False,
        model__in={model for model, _ in names if isinstance(model, int)},
    ).annotate(fingerprint=F("imported__fingerprint"))
    runs = list(
        stored.select_related("model", "harness_version__harness")
        .defer("warnings")
        .order_by("created_at")
    )
    known: dict[tuple[Names, str], Run] = {
        ((r.model_id, r.harness_version_id), r.fingerprint): r for r in runs
    }
    fingerprints = _fingerprints(plan.runs, names, with_origin=True)
    copies: list[Run | None] = [known.get(key) for key in zip(names, fingerprints, strict=True)]
    # A run stored with no origin cannot be told from one with the same results.
    taken = {copy.id for copy in copies if copy}
    for n, key in enumerate(zip(names, _fingerprints(plan.runs, names), strict=True)):
        if not copies[n] and (copy := known.get(key)) and copy.id not in taken:
            copies[n] = copy
    if request.earlier == Earlier.REPEAT and all(copies):
        copies = [None] * len(copies)
        fingerprints = [
            next(f for n in count() if (its_names, f := digest([first, n])) not in known)
            for its_names, first in zip(names, fingerprints, strict=True)
        ]
    rows = [row_key(run, its_names) for run, its_names in zip(plan.runs, names, strict=True)]
    new_rows = {row for row, copy in zip(rows, copies, strict=True) if not copy}
    earlier = _shown_in(set(rows), runs, {copy.id for copy in copies if copy})
    return Matches(fingerprints, copies, earlier, _shown_in(new_rows, earlier, set()))


def row_key(run: PlannedRun, names: Names) -> tuple[Hashable, ...]:
    """The part of a RowIdentity in which one person's imported runs can differ."""
    return (*names, json.dumps(run.settings, sort_keys=True))


def _shown_in(rows: set[tuple[Hashable, ...]], runs: Sequence[Run], but: set[UUID]) -> list[Run]:
    shown = (Visibility.PUBLISHED, Visibility.IN_REVIEW)
    identities = ((run, RowIdentity.of_run(run)) for run in runs)
    return [
        run
        for run, row in identities
        if run.visibility in shown
        and run.id not in but
        and (row.model_id, row.harness_version_id, row.settings) in rows
    ]


def _fingerprints(
    runs: Sequence[PlannedRun], names: Sequence[Names], with_origin: bool = False
) -> list[str]:
    """Repeats can give identical results, and each of them counts, so those are numbered."""
    seen, fingerprints = Counter[tuple[Hashable, ...]](), []
    for run, its_names in zip(runs, names, strict=True):
        origin = [run.origin] if run.origin and with_origin else []
        seen[alike := (*row_key(run, its_names), run.digest, *origin)] += 1
        fingerprints.append(digest([run.digest, run.settings, seen[alike], *origin]))
    return fingerprints


def question_about(joined: Sequence[Run]) -> Problem:
    message = (
        f"You have earlier runs under the same tags: {_addresses(joined)}. Say whether these "
        "results replace them, as a correction, or repeat them (--earlier replace, or repeat)."
    )
    return Problem("earlier_runs", message, "earlier")


def notes_on(matches: Matches, earlier: Earlier) -> list[Problem]:
    if earlier == Earlier.REPLACE and matches.earlier:
        message = f"These earlier runs were withdrawn: {_addresses(matches.earlier)}."
        return [Problem("replaced_earlier_runs", message)]
    if earlier == Earlier.WARN and matches.joined:
        message = (
            "The board averages these results with earlier runs under the same tags. If they are "
            "a correction, import them again with --earlier replace, or withdraw those: "
            f"{_addresses(matches.joined)}."
        )
        return [Problem(JOINS_EARLIER_RUNS, message)]
    return []


def _addresses(runs: Sequence[Run]) -> str:
    named = ", ".join(run.get_absolute_url() for run in runs[:_RUNS_NAMED])
    return named if len(runs) <= _RUNS_NAMED else f"{named} and {len(runs) - _RUNS_NAMED} more"
