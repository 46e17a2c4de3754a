"""One harness over its versions: for each board, model and settings, the rows that it has had."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from packaging.version import InvalidVersion, Version

from leaderboard import access
from leaderboard.models import Entry, Harness, HarnessVersion, TaskSet
from leaderboard.results.entries import RowIdentity
from leaderboard.results.private_rows import Pool, board_row_id, entries_of, private_pools

MOST_VERSIONS = 30
_COMMIT = re.compile(r"(?=\d*[a-f])[0-9a-f]{7,40}")


def in_order(versions: Iterable[HarnessVersion]) -> list[HarnessVersion]:
    """As the site first saw them, except that labels of one pattern are ordered by their numbers.

    So 1.9 is before 1.10, 2.0rc1 before 2.0 and build-9 before build-10, whichever came first.
    """
    seen = sorted(set(versions), key=lambda version: version.id)
    by_pattern = defaultdict(list)
    for version in sorted(seen, key=lambda version: _read(version.label)):
        by_pattern[_read(version.label)[0]].append(version)
    return [by_pattern[_read(version.label)[0]].pop(0) for version in seen]


def _read(label: str) -> tuple[tuple[str, ...], Any]:
    """A label's pattern, and what orders the labels that share it."""
    if _COMMIT.fullmatch(label):
        return (label,), ()
    with suppress(InvalidVersion):
        return (), Version(label)
    return tuple(re.split(r"[0-9]+", label)), tuple(map(int, re.findall(r"[0-9]+", label)))


@dataclass
class Series:
    """The rows of one board, model and settings."""

    public: list[Entry] = field(default_factory=list)
    private: list[Pool] = field(default_factory=list)

    @property
    def versions(self) -> list[HarnessVersion]:
        private = (pool.run.harness_version for pool in self.private)
        return in_order([*(entry.harness_version for entry in self.public), *private])

    def latest_pools(self) -> list[Pool]:
        shown = self.versions[-MOST_VERSIONS:]
        return [pool for pool in self.private if pool.run.harness_version in shown]

    def entries(self, averaged: Mapping[UUID, Entry]) -> list[Entry]:
        """Of the latest versions, in order. A private row replaces the public one that it joins."""
        shown = self.versions[-MOST_VERSIONS:]
        rows = [e for e in self.public if e.harness_version in shown and e.row_id not in averaged]
        rows += [averaged[pool.row_id] for pool in self.latest_pools()]
        return sorted(rows, key=lambda entry: shown.index(entry.harness_version))


def with_entries(history: Sequence[Series]) -> list[tuple[Series, list[Entry]]]:
    """The private rows of them all are averaged together."""
    pools = [pool for series in history for pool in series.latest_pools()]
    averaged = {board_row_id(entry): entry for entry in entries_of(pools)}
    return [(series, series.entries(averaged)) for series in history]


def history_of(harness: Harness, viewer: access.Viewer) -> list[Series]:
    """Those with the most versions first. An unknown version has no place in any order."""
    known = [version for version in harness.versions.all() if version.is_known]
    found: dict[tuple[object, ...], Series] = defaultdict(Series)
    public = Entry.objects.filter(
        harness_version__in=known, retired_at=None, task_set__key=TaskSet.ALL
    )
    names = "model", "harness_version__harness", "owner", "grader", "task_set__version__benchmark"
    for entry in public.select_related(*names).defer("task_shares").order_by("created_at"):
        board = entry.task_set_id, entry.provenance, entry.grader_id
        found[*board, entry.model_id, RowIdentity.of_entry(entry).settings].public.append(entry)
    for pool in private_pools(access.own_runs(viewer).filter(harness_version__in=known)):
        score, run = pool.scores[0], pool.run
        board = score.task_set_id, score.assessment.provenance, score.assessment.grader_id
        found[*board, run.model_id, RowIdentity.of_run(run).settings].private.append(pool)
    return sorted(found.values(), key=lambda series: -len(series.versions))
