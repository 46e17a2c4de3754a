"""The Atom feeds: of the whole site, and of one benchmark."""

from dataclasses import dataclass
from datetime import datetime
from html import escape

from django.contrib.syndication.views import Feed
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.feedgenerator import Atom1Feed

from fullpass_formats.control_characters import one_line
from leaderboard.exports.links import absolute
from leaderboard.exports.news import News, latest_news
from leaderboard.models import Benchmark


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
