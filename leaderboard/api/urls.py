"""Routes of the read API."""

from django.urls import path

from leaderboard.api import views
from leaderboard.boards.ranking import PARAMETERS
from leaderboard.caching.public_pages import public_page, reads

urlpatterns = [
    path("benchmarks/", public_page(views.BenchmarkList.as_view()), name="api-benchmarks"),
    path(
        "benchmarks/<slug:slug>/",
        public_page(views.BenchmarkDetail.as_view()),
        name="api-benchmark",
    ),
    path(
        "benchmarks/<slug:slug>/leaderboard/",
        public_page(reads(*PARAMETERS, "page", "format")(views.Leaderboard.as_view())),
        name="api-board",
    ),
    path("graders/", views.GraderList.as_view(), name="api-graders"),
    path("graders/<str:slug>/", views.GraderDetail.as_view(), name="api-grader"),
    path("runs/<uuid:id>/rank/", views.RunRank.as_view(), name="api-run-rank"),
    path("compare/", public_page(views.Compare.as_view()), name="api-compare"),
]
