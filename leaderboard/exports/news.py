"""What has changed on the boards: new results, corrections and withdrawals."""

from dataclasses import dataclass
from datetime import datetime
from uuid import uuid5

from django.db.models import Exists, OuterRef, Q

from leaderboard.boards import citations
from leaderboard.exports import wording
from leaderboard.exports.previews import change_label
from leaderboard.models import Benchmark, Entry, TaskSet

ITEMS = 50
LABELS = {
    Entry.Change.PUBLISHED: "New result",
    Entry.Change.CORRECTED: "Corrected or regraded",
    Entry.Change.WITHDRAWN: "Updated after a run was withdrawn",
    Entry.Change.RENAMED: "Renamed",
    Entry.Change.LEFT_OUT: "Updated after a task was left out",
}


@dataclass(frozen=True)
class News:
    id: str
    at: datetime
    title: str
    text: str
    entry: Entry


def latest_news(benchmark: Benchmark | None) -> list[News]:
    """Newest first. A run's figures on single tracks are left out where it has an overall one."""
    overall = Entry.objects.filter(task_set__key=TaskSet.ALL, assessments__entries=OuterRef("id"))
    entries = citations.all_entries().filter(Q(task_set__key=TaskSet.ALL) | ~Exists(overall))
    if benchmark:
        entries = entries.filter(task_set__version__benchmark=benchmark)
    # Where other runs remain, the entry that takes over tells of the withdrawal.
    remainder = Entry.objects.filter(
        row_id=OuterRef("row_id"),
        created_because=Entry.Change.WITHDRAWN,
        created_at__gte=OuterRef("retired_at"),
    )
    gone = entries.filter(~Exists(remainder), retired_because=Entry.Change.WITHDRAWN)
    news = [_arrival(entry) for entry in entries.order_by("-created_at")[:ITEMS]]
    news += [
        _news(entry, "withdrawn", entry.retired_at, "Withdrawn", "This is no longer listed: ")
        for entry in gone.order_by("-retired_at")[:ITEMS]
        if entry.retired_at
    ]
    return sorted(news, key=lambda item: item.at, reverse=True)[:ITEMS]


def _arrival(entry: Entry) -> News:
    since = change_label(citations.history(entry))
    label = LABELS[Entry.Change(entry.created_because)]
    return _news(entry, "listed", entry.created_at, label, f"[{since}] " if since else "")


def _news(entry: Entry, kind: str, at: datetime, label: str, prefix: str) -> News:
    where = wording.population(entry.task_set.version, entry.counted)
    return News(
        id=uuid5(entry.id, kind).urn,
        at=at,
        title=f"{label}: {wording.headline(entry)} on {where}",
        text=prefix + citations.sentence(entry),
        entry=entry,
    )
