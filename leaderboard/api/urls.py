"""Routes of the read API."""

from django.urls import path

from leaderboard.api import comparisons, graders, views

urlpatterns = [
    path("benchmarks/", views.BenchmarkList.as_view(), name="api-benchmarks"),
    path("benchmarks/<slug:slug>/", views.BenchmarkDetail.as_view(), name="api-benchmark"),
    path("benchmarks/<slug:slug>/leaderboard/", views.Leaderboard.as_view(), name="api-board"),
    path("graders/", graders.GraderList.as_view(), name="api-graders"),
    path("graders/<str:slug>/", graders.GraderDetail.as_view(), name="api-grader"),
    path("compare/", comparisons.Compare.as_view(), name="api-compare"),
]
