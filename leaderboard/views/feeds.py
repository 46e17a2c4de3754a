"""The Atom feeds of new results, corrections and withdrawals: of the site, and of one benchmark."""

from dataclasses import dataclass
from datetime import datetime
from html import escape
from uuid import uuid5

from django.contrib.syndication.views import Feed
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.feedgenerator import Atom1Feed

from fullpass_formats.control_characters import one_line
from leaderboard.boards import citations
from leaderboard.exports import wording
from leaderboard.exports.links import absolute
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


@dataclass(frozen=True)
class Scope:
    request: HttpRequest
    benchmark: Benchmark | None


@dataclass(frozen=True)
class Item:
    news: News
    url: str


class ResultsFeed(Feed[Item, Scope]):
    feed_type = Atom1Feed
    subtitle = "New results, corrections and withdrawals."
    author_name = "Fullpass"

    def get_object(self, request: HttpRequest, slug: str = "") -> Scope:
        return Scope(request, get_object_or_404(Benchmark, slug=slug) if slug else None)

    def title(self, scope: Scope) -> str:
        return f"Fullpass: {one_line(scope.benchmark)}" if scope.benchmark else "Fullpass"

    def link(self, scope: Scope) -> str:
        path = scope.benchmark.get_absolute_url() if scope.benchmark else reverse("home")
        return absolute(scope.request, path)

    def feed_url(self, scope: Scope) -> str:
        return absolute(scope.request, scope.request.path)

    def items(self, scope: Scope) -> list[Item]:
        return [
            Item(news, absolute(scope.request, reverse("cite", args=[news.entry.id])))
            for news in latest_news(scope.benchmark)
        ]

    def item_title(self, item: Item) -> str:
        return item.news.title

    def item_description(self, item: Item) -> str:
        # Readers take a title as text, but a summary as HTML.
        return escape(item.news.text)

    def item_link(self, item: Item) -> str:
        return item.url

    def item_guid(self, item: Item) -> str:
        return item.news.id

    def item_updateddate(self, item: Item) -> datetime:
        return item.news.at
